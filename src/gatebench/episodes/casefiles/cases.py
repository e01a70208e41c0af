"""What the cases of every kind of file share: an id, `like` and a few keys."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from collections.abc import Mapping
from typing import Any, Self

from gatebench.base.errors import choose
from gatebench.base.inputs.documents import FileTable, Part
from gatebench.base.validation import Name


class CommonCaseKeys(FileTable):
    """The keys that all files' cases have. One that is `like` another needs no more than its id."""

    id: Part
    like: Part | None = None
    request: Name = ""
    solution: Part | None = None
    answer: str = ""
    done: Part | None = None
    setup: Part | None = None
    tags: dict[str, str] = {}

    def completed(self, earlier: Mapping[str, Self]) -> Self:
        """Return this case, with the keys that it lacks taken from the one that it is like."""
        if self.like is None:
            return self
        with self.like.blamed():
            model = earlier[choose("earlier case", case_name(self.like), earlier)]
        return model.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})

    def needs(self, part: Part, key: str) -> Any:
        """Return the value of a key that the completed case at `part` must have."""
        if key not in self.model_fields_set:
            raise part.error(f"the case '{self.id.value}' has no `{key}`. Add it.")
        return getattr(self, key)


def case_name(part: Part) -> str:
    return part.name() if isinstance(part.value, str) else part.as_written()
