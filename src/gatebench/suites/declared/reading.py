"""Reading a suite file. Nothing is started, and no step is run."""
# ruff: noqa: RUF012 (pydantic copies defaults)

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from gatebench.base.inputs.documents import FileTable, Part, read_document
from gatebench.base.inputs.usercode import SPEC_WORD, load_object
from gatebench.base.jsondata import digest, dumps, strings
from gatebench.base.validation import Name, OneOrMore, of_format
from gatebench.episodes.casefiles.check_reading import CheckReader
from gatebench.episodes.casefiles.paths import path_in_the_copy
from gatebench.episodes.casefiles.steps import as_seen, read_steps
from gatebench.episodes.volatile import Volatile
from gatebench.episodes.worlds.mcp.observing import Observer, StateReader
from gatebench.episodes.worlds.mcp.seed import Seed
from gatebench.episodes.worlds.mcp.servers import McpServer, read_server, texts_by_name
from gatebench.episodes.worlds.mcp.workspace import SUITE
from gatebench.episodes.worlds.mcp.world import WorldPlan
from gatebench.model.doubts import Remark
from gatebench.suites.declared.cases import DeclaredCase, read_cases
from gatebench.suites.declared.server_paths import path_named, placed, warnings_of

FORMAT = 1


class _WrittenSuite(FileTable):
    cases: Part
    format: Annotated[object, of_format(FORMAT)] = FORMAT
    name: Name = ""
    system: str = ""
    server: Part | None = None
    servers: dict[str, Part] = {}
    mcp_servers: dict[str, Part] = Field({}, alias="mcpServers")
    env: Part | None = None
    read_only: dict[str, bool] = {}
    seed: Part | None = None
    setup: Part | None = None
    teardown: Part | None = None
    reset: Part | None = None
    observe: dict[str, Part] = {}
    watch: OneOrMore[Name] = []
    ignore: list[Part] = []
    volatile: list[Part] = []


@dataclass(frozen=True, slots=True)
class SuiteFile:
    name: str
    system: str
    plan: WorldPlan
    cases: Mapping[str, DeclaredCase]
    checks: CheckReader
    volatile: tuple[str, ...]
    versions: Mapping[str, str]
    warnings: Sequence[Remark]
    files: Sequence[Path]
    keys: Part


def read_suite(path: Path) -> SuiteFile:
    root = read_document(path)
    keys = root.read(_WrittenSuite)
    folder, seed = path.parent.resolve(), _seed(keys.seed, path.resolve())
    observers, code = _observers(keys.observe, folder)
    reader = StateReader(
        _watched(keys.watch, folder), [*map(path_in_the_copy, keys.ignore)], observers
    )
    checks = CheckReader(reader)
    cases = read_cases(keys.cases, checks)
    plan = WorldPlan(
        servers=[placed(server, folder, seed) for server in _servers(root, keys)],
        suite_folder=folder,
        seed=seed,
        env=texts_by_name(keys.env),
        reset=read_steps(keys.reset, reader),
        setup=read_steps(keys.setup, reader),
        teardown=read_steps(keys.teardown, reader),
        reader=replace(reader, searches=checks.searches),
        read_only=keys.read_only,
    )
    if reader.watched and not plan.reset:
        raise root["watch"].error(
            "what `watch` names keeps its state from one episode to the next. Add a `reset` step "
            "for it."
        )
    return SuiteFile(
        name=keys.name or path.stem,
        system=as_seen(keys.system),
        plan=plan,
        cases=cases,
        checks=checks,
        volatile=_volatile(keys.volatile),
        versions={"source": digest(dumps([root.to_hash(), code])), "seed": seed.digest()},
        warnings=[*warnings_of(plan)],
        files=[*_files(plan, keys.observe)],
        keys=root,
    )


def _volatile(parts: list[Part]) -> tuple[str, ...]:
    for each in parts:
        with each.blamed():
            Volatile([each.name()])
    return tuple(each.name() for each in parts)


def _seed(part: Part | None, suite_file: Path) -> Seed:
    seed = Seed()
    sources = {".": part} if part and not isinstance(part.value, dict) else {}
    for name, source in part.entries().items() if part and not sources else ():
        sources[path_in_the_copy(replace(source, value=name))] = source
    for name, source in sources.items():
        with source.blamed():
            seed.add(name, suite_file.parent / Path(source.name()).expanduser(), [suite_file])
    return seed


def _watched(given: list[str], folder: Path) -> dict[str, Path]:
    names = map(posixpath.normpath, given)
    return {name: (folder / Path(name).expanduser()).resolve() for name in names}


def _observers(
    parts: Mapping[str, Part], folder: Path
) -> tuple[dict[str, Observer], list[str | None]]:
    observers, hashes = dict[str, Observer](), []
    for name, each in parts.items():
        observers[name] = each.name()
        if each.name().startswith("py:"):
            with each.blamed():
                loaded = load_object(each.name().removeprefix("py:"), folder)
            if not callable(loaded.value):
                raise each.error(f"{each.name()} is not a function. Name one, as py:FILE:FUNCTION.")
            observers[name] = loaded.value
            hashes.append(loaded.digest)
    return observers, hashes


def _servers(root: Part, keys: _WrittenSuite) -> Iterator[McpServer]:
    written = ({"main": keys.server} if keys.server else {}) | keys.servers | keys.mcp_servers
    if not written:
        raise root.error('it names no server. Add one, such as server = "mcp-server-git".')
    for name, part in written.items():
        server = read_server(name, part)
        if server.url and not server.allow_writes:
            raise part.error(
                "cases really write to a server at an address, and so do their attacks. If it "
                "holds nothing that you need, set `allow_writes` to true beside its `url`."
            )
        if server.url and not (keys.reset and keys.reset.items()):
            raise part.error(
                "a server at an address keeps its state from one episode to the next. Add a "
                "`reset` step that puts it back."
            )
        yield server


def _files(plan: WorldPlan, observed: Mapping[str, Part]) -> Iterator[Path]:
    seed, folder = plan.seed, plan.suite_folder
    yield from (entry.source for entry in seed.entries if not entry.source.is_symlink())
    yield from (server.config for server in plan.servers if server.config)
    observers = {name: part.value for name, part in observed.items()}
    said = strings([[*s.argv] for s in plan.servers] + [*plan.setup, observers])
    for word in SPEC_WORD.findall(" ".join(said).replace(SUITE, str(folder))):
        if (path := path_named(word, folder)) and path.is_file() and folder in path.parents:
            yield path
