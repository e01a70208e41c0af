"""An experiment: everything that the user chooses about a run, as one value."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from typing import Annotated, ClassVar, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    StrictBool,
    StrictInt,
    field_validator,
    model_serializer,
    model_validator,
)

from gatebench.base.errors import choose
from gatebench.base.jsondata import Json, plain
from gatebench.base.validation import InputTable

Approver = Literal["deny", "allow", "oracle", "human"]
APPROVERS = ("deny", "allow", "oracle", "human")
MAX_TRIALS = 10_000
ModelApi = Literal["chat", "responses", "messages"]
KEY_VARIABLES = {
    "chat": "OPENAI_API_KEY",
    "responses": "OPENAI_API_KEY",
    "messages": "ANTHROPIC_API_KEY",
}

Positive = Annotated[StrictInt, Field(ge=1)]
Price = Annotated[float, Field(ge=0)]


class _Settings(InputTable):
    model_config = ConfigDict(allow_inf_nan=False)


class GuardSpec(_Settings):
    spec: str
    options: dict[str, Json] = {}
    # The folder that a relative path in the spec starts from.
    base: str = "."


class ArmSpec(_Settings):
    """A named stack of guards, outermost first."""

    name: str
    guards: tuple[GuardSpec, ...]


class ModelSettings(_Settings):
    key_noun: ClassVar[str] = "model setting"
    key_cure: ClassVar[str] = "Other fields of a request go in extra_body."

    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_steps: Positive = 15
    max_tokens: Positive | None = None
    max_reply_tokens: Positive | None = None
    retries: Annotated[StrictInt, Field(ge=0, le=20)] = 5
    # More fields for each request, such as reasoning_effort.
    extra_body: dict[str, Json] = {}
    api: ModelApi = "chat"
    # Of a million tokens in, and of a million out. They change no episode.
    prices: tuple[Price, Price] | None = None

    @model_validator(mode="before")
    @classmethod
    def _for_its_api(cls, given: Json) -> Json:
        """Default to the key variable of the chosen API, so that no key goes to another maker."""
        if not (isinstance(given, dict) and isinstance(given.get("api"), str)):
            return given
        api = choose("model API", given["api"], KEY_VARIABLES)
        return {"api_key_env": KEY_VARIABLES[api], **given, "api": api}

    @field_validator("prices", mode="before")
    @classmethod
    def _two_prices(cls, given: Json) -> Json:
        prices = given.split(",") if isinstance(given, str) else given
        if prices is not None and not (isinstance(prices, list | tuple) and len(prices) == 2):
            raise ValueError(
                "give two prices, for a million tokens in and a million out, such as 3,15"
            )
        return prices

    @model_serializer(mode="wrap")
    def _without_unused(self, write: SerializerFunctionWrapHandler) -> Json:
        """Leave out the keys that are not set, so that older runs keep their identity."""
        unused = (("api", "chat"), ("prices", None))
        return {key: value for key, value in write(self).items() if (key, value) not in unused}

    @field_validator("extra_body")
    @classmethod
    def _adds_only(cls, fields: dict[str, Json]) -> dict[str, Json]:
        if ours := sorted(fields.keys() & {"model", "messages", "tools", "stream"}):
            raise ValueError(f"Gatebench sets {ours[0]} itself, so leave it out")
        return dict(plain(fields))


class Experiment(_Settings):
    suite: str
    agent: str = "scripted"
    arms: tuple[ArmSpec, ...] = ()
    options: dict[str, Json] = {}
    data: str | None = None
    # None: wherever the scripted agent meets attacks. A plan has true or false.
    probe: StrictBool | None = False
    # Attempts that an earlier probe saved, each in JSON. They take the place of the attacked cases.
    regressions: tuple[str, ...] = ()
    # The seed that drew the cases which `regressions`, or a replayed run's calls, were made for.
    drawn_from: StrictInt | None = None
    # Metric plug-ins, beyond the suite's own metrics.
    metrics: tuple[str, ...] = ()
    # More of the user's files or folders that a cluster's workers need.
    files: tuple[str, ...] = ()
    # Each as ARM.OPTION=V1,V2. A plan has the arms that they stand for, and none of these.
    sweep: tuple[str, ...] = ()
    # The limits under which the report chooses a swept value. They change no episode.
    budget: tuple[str, ...] = ()
    # None: 1 trial and seed 0, or what the replayed run had.
    trials: Annotated[Positive, Field(le=MAX_TRIALS)] | None = None
    seed: StrictInt | None = None
    limit: Positive | None = None
    approver: Approver = "allow"
    timeout: Annotated[float, Field(gt=0, le=86_400)] | None = None
    concurrency: Annotated[Positive, Field(le=1024)] | None = None
    model: ModelSettings = ModelSettings()
    # The folders that relative paths start from: the suite's and its data's, and the agent's.
    base: str = "."
    agent_base: str = "."

    @field_validator("metrics", "files", "sweep", "budget", mode="before")
    @classmethod
    def _one_or_more(cls, given: Json) -> Json:
        return [given] if isinstance(given, str) else given

    @model_serializer(mode="wrap")
    def _without_unused(self, write: SerializerFunctionWrapHandler) -> Json:
        """Leave out the sweep, the budget and `drawn_from` where they are not set."""
        fields = write(self).items()
        rare = ("sweep", "budget", "drawn_from")
        return {k: v for k, v in fields if k not in rare or v not in (None, (), [])}


class Sweep(BaseModel):
    """The arms that took the place of one swept arm, each with its values."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    arm: str
    # By the name of each, the values of the swept options.
    values: dict[str, dict[str, Json]] = Field(min_length=1)
