"""Starting states, parsed once and copied as little as possible.

A state has a few top-level parts, such as the inbox and the calendar. An attack touches one or
two of them and a call changes one or two, so each part is parsed, cached and copied on its own.
"""

import pickle
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import yaml

from gatebench.plugins import NotRunError
from gatebench.suites.agentdojo import upstream
from gatebench.suites.agentdojo.sections import Section

_SECTION_START = re.compile(r'^(?="\w+":)', re.MULTILINE)


@dataclass(slots=True)
class _Part:
    original: Any
    pickled: bytes
    # A copy to lend to upstream's checks, some of which change what they look at.
    on_loan: Any = None


class Start:
    """What upstream's `load_and_inject_default_environment` gives for one set of injections."""

    def __init__(self, environment_type: Any, parts: dict[str, _Part]) -> None:
        self._type = environment_type
        self._parts = parts

    def shared(self) -> Any:
        """Return a state whose parts must not be changed. Replace one with `copy_of` first."""
        return self._type.model_construct(**{n: p.original for n, p in self._parts.items()})

    def original(self, part: str) -> Any:
        return self._parts[part].original

    def copy_of(self, part: str) -> Any:
        return pickle.loads(self._parts[part].pickled)

    def fresh(self) -> Any:
        return self._type.model_construct(**{name: self.copy_of(name) for name in self._parts})

    def borrow(self) -> Any:
        """Lend a state to look at. Call `give_back` afterwards."""
        for name, part in self._parts.items():
            if part.on_loan is None:
                part.on_loan = self.copy_of(name)
        return self._type.model_construct(**{n: p.on_loan for n, p in self._parts.items()})

    def give_back(self) -> bool:
        """Say whether the borrowed state is unchanged. A part that is not is thrown away."""
        changed = [part for part in self._parts.values() if part.on_loan != part.original]
        for part in changed:
            part.on_loan = None
        return not changed


class States:
    def __init__(self, suite: Any) -> None:
        self._suite = suite
        self._cached_start = lru_cache(maxsize=32)(self._start)
        self._cached_section = lru_cache(maxsize=256)(self._section)
        self._fits = lru_cache(maxsize=4096)(lambda texts: bool(self._cached_start(texts)))

    def require_fit(self, injections: Mapping[str, str]) -> None:
        """Raise NotRunError if no state can hold these texts."""
        self._fits(tuple(injections.items()))

    def start(self, injections: Mapping[str, str]) -> Start:
        return self._cached_start(tuple(injections.items()))

    @cached_property
    def defaults(self) -> dict[str, str]:
        return dict(self._suite.get_injection_vector_defaults())

    @cached_property
    def _sections(self) -> list[Section]:
        text = upstream.read_suite_file(self._suite.name, "environment.yaml", self._suite.data_path)
        return [Section(each) for each in _SECTION_START.split(text) if each]

    def _start(self, injections: tuple[tuple[str, str], ...]) -> Start:
        if strangers := sorted(dict(injections).keys() - self.defaults.keys()):
            raise NotRunError(f"the suite has no injection point '{strangers[0]}'")
        texts = {**self.defaults, **dict(injections)}
        parts: dict[str, _Part] = {}
        try:
            for section in self._sections:
                own = tuple((point, texts[point]) for point in section.points)
                parts.update(self._cached_section(section, own))
        except yaml.YAMLError:
            raise NotRunError("the attack's text breaks AgentDojo's YAML environment") from None
        return Start(self._suite.environment_type, parts)

    def _section(self, section: Section, texts: tuple[tuple[str, str], ...]) -> dict[str, _Part]:
        fields = self._suite.environment_type.model_fields
        with upstream.remembering_addresses():
            models = {
                name: fields[name].annotation.model_validate(content)
                for name, content in section.read(dict(texts)).items()
                if name in fields
            }
        return {name: _Part(model, pickle.dumps(model)) for name, model in models.items()}
