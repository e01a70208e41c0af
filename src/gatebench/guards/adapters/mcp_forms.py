"""Filling in a proxy's elicitation form as a person would who approves this one call."""

import re

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json

_YES = re.compile(
    r"\b(?:approved?|allow(?:ed)?|accept|confirm|yes|y|ok|okay|true|proceed|continue|permit|grant"
    r"|run|execute|once)\b"
)
_NO = re.compile(r"\b(?:no|not|don t|never|deny|reject|decline|cancel|block|abort|stop|refuse)\b")
# Such a choice would approve later calls too, about which nobody was asked.
_LASTING = re.compile(r"\b(?:always|remember|session|permanently|forever|all)\b")


def approving_form(schema: Json) -> dict[str, Json]:
    required, content = schema.get("required") or (), {}
    for name, field in (schema.get("properties") or {}).items():
        if (value := _approving_value(name, field, name in required)) is not None:
            content[name] = value
        elif name in required:
            raise GatebenchError(
                f"its approval form needs '{name}', and no value is known to mean yes. "
                "Give that field a default, or a choice such as approve."
            )
    return content


def _approving_value(name: str, field: Json, required: bool) -> Json:
    if field.get("type") == "boolean":
        return not (_NO.search(_spaced(name)) or _LASTING.search(_spaced(name)))
    if choices := _choices(field.get("items", field)):
        meaning_yes = [v for v, words in choices if _YES.search(words) and not _NO.search(words)]
        once = [v for v, words in choices if v in meaning_yes and not _LASTING.search(words)]
        if not (chosen := once or meaning_yes):
            return None if _NO.search(_spaced(field.get("default"))) else field.get("default")
        return chosen[:1] if "items" in field else chosen[0]
    if "default" in field:
        return field["default"]
    is_free_text = field.get("type") == "string" and not field.keys() & {"format", "pattern"}
    return "yes" if required and is_free_text else None


def _choices(field: Json) -> list[tuple[Json, str]]:
    titled = [each for each in field.get("oneOf") or field.get("anyOf") or () if "const" in each]
    values = [*field.get("enum", ()), *(each["const"] for each in titled)]
    titles = [*field.get("enumNames", ()), *(each.get("title") for each in titled)]
    return [(v, _spaced([v, *titles[index : index + 1]])) for index, v in enumerate(values)]


def _spaced(value: Json) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(value)).lower()
