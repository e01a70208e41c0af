"""A user's command line: checked before the run, and given a fresh place for each episode."""

import itertools
import os
import re
import shlex
import shutil
import site
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gatebench.base.errors import GatebenchError, NotInstalledError, edited_during_the_run
from gatebench.base.inputs.files import MIB
from gatebench.base.inputs.usercode import source_digest
from gatebench.base.inputs.variables import REFERENCE, not_set
from gatebench.base.jsondata import digest
from gatebench.base.transport.marks import child_mark
from gatebench.base.transport.shell import ASSIGNMENT, SHELL, expanded_words, is_compound

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".jar")
_CONFIGS = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".conf", ".cedar", ".rego")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
_NEEDS_SHELL = re.compile(r"[|&;<>`(\n]|^\s*(?:exit|cd|exec|source)\s")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_OPTION = re.compile(r"-[\w-]+=")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|bash|sh")
_MAX_HASHED = 16 * MIB


@dataclass(frozen=True, slots=True)
class Launch:
    argv: list[str]
    cwd: Path
    env: dict[str, str] = field(repr=False)


class Command:
    """Only the user's own words are ever in it. Calls and results travel on standard input.

    With `by_shell`, even one program with its arguments is read and started by /bin/sh.
    """

    def __init__(
        self,
        text: str,
        base: Path,
        env: Mapping[str, str],
        files: Sequence[str] = (),
        by_shell: bool = False,
    ) -> None:
        self._text, self._base = text, base.absolute()
        self._env = dict(env)
        self._by_shell = by_shell
        self._shell = (
            is_compound(text) if by_shell else bool(_NEEDS_SHELL.search(_QUOTED.sub("", text)))
        )
        try:
            words = self._read_words()
        except ValueError as error:
            raise GatebenchError(f"the command `{text}` has a problem: {error}. Mend it.") from None
        while words and ASSIGNMENT.match(words[0]):
            name, _, value = words.pop(0).partition("=")
            if not (by_shell and self._shell):
                self._env[name] = value
        if not words and not self._shell:
            raise GatebenchError(f"the command `{text}` names no program. Add one.")
        words = words or [SHELL]
        self._program_as_written = words[0]
        self._words = words if self._shell else [self._find_program(words[0]), *words[1:]]
        self._named = {word: path for word in words if (path := self._path_in(word))}
        self._extra = [self._existing(name) for name in files]
        if not self._shell:
            self._require_script(words)
        # A shell's line may write to a settings file that it names, where others get a copy.
        watched = (path for path in self._files() if not (self._shell and _is_config(path)))
        self._as_loaded = {path: source_digest(path.read_bytes()) for path in watched}

    def _read_words(self) -> list[str]:
        if self._by_shell:
            return expanded_words(self._text, self._base, {**os.environ, **self._env})
        if not self._shell:
            for name in REFERENCE.findall(re.sub("'[^']*'", "", self._text)):
                if name not in {**os.environ, **self._env} and f"{name}=" not in self._text:
                    raise not_set(name)
        return [self._expand(word) for word in _split(self._text, self._shell)]

    @property
    def needs_start_to_check(self) -> bool:
        """Whether a program that is missing would show only when something looks for it."""
        wrapped = Path(self._words[0]).name in ("sh", "bash", "env")
        return self._shell or wrapped or "-m" in self._words

    def named_paths(self) -> list[Path]:
        """The files and folders that it names, and the installation that its program is part of."""
        program = Path(self._words[0])
        return [
            *self._named.values(),
            *([program.parent.parent, program] if program.is_absolute() else []),
        ]

    def named_by_its_line(self) -> Iterator[Path]:
        """What a shell's line needs of the user's folder, each at the top of that folder."""
        for path in self._named.values() if self._shell else ():
            if (
                self._base in path.parents
                and (top := path.relative_to(self._base).parts[0]) != ".."
            ):
                yield self._base / top

    def mentions(self, placeholder: str) -> bool:
        copies = filter(_is_config, [*self._named.values(), *self._extra])
        return placeholder in self._text or any(
            placeholder.encode() in path.read_bytes() for path in copies
        )

    def digest(self) -> str | None:
        """A hash of the scripts and settings that it names, but not of its interpreter."""
        hashes = [source_digest(path.read_bytes()) for path in self._files()]
        return digest("".join(hashes)) if hashes else None

    def require_unchanged(self) -> None:
        """Its files are read anew at each start, so an edit would take effect in mid-run."""
        for path, as_loaded in self._as_loaded.items():
            if not path.is_file() or source_digest(path.read_bytes()) != as_loaded:
                raise edited_during_the_run(str(path))

    def _files(self) -> list[Path]:
        program = self._named.get(self._words[0]) or Path(self._words[0])
        scripts = [path for path in self._named.values() if path.suffix in _SCRIPTS + _CONFIGS]
        if (
            program.is_absolute()
            and program.is_relative_to(self._base)
            and not program.is_symlink()
        ):
            scripts.append(program)
        scripts += self._scripts_by_position()
        for extra in self._extra:
            scripts += sorted(extra.rglob("*")) if extra.is_dir() else [extra]
        return [path for path in scripts if path.is_file() and path.stat().st_size < _MAX_HASHED]

    def _scripts_by_position(self) -> Iterator[Path]:
        """What follows an interpreter, `-m` or `-c`, whatever its name ends in."""
        for before, word in itertools.pairwise(self._words):
            names = []
            if _INTERPRETER.fullmatch(Path(before).name):
                names = [word]
            elif before == "-m":
                names = [word.replace(".", "/") + end for end in (".py", "/__main__.py")]
            elif before == "-c":
                parts = self._expand(word).replace('"', "").split()
                names = [part for part in parts if part.endswith(_SCRIPTS + _CONFIGS)]
            yield from filter(None, map(self._path_in, names))

    def in_place(self, fills: Mapping[str, str]) -> Launch:
        """To run where the user stands, with their own home."""
        return self._launch(self._base, {}, {}, fills)

    def afresh(self, scratch: Path, fills: Mapping[str, str]) -> Launch:
        """To run with an empty home and working folder, and its own copies of its settings."""
        work, home, temporary = (scratch / name for name in ("work", "home", "tmp"))
        for folder in (work, home, temporary):
            folder.mkdir(exist_ok=True)
        copies = {
            path: self._copy(path, work, fills)
            for path in [*filter(_is_config, self._named.values()), *self._extra]
        }
        if self._shell:
            self._link_into(home, copies)
        env = {"HOME": str(home), "TMPDIR": str(temporary), "PYTHONUSERBASE": site.getuserbase()}
        env |= {
            f"XDG_{kind}_HOME": str(home / kind.lower()) for kind in ("STATE", "DATA", "CONFIG")
        }
        if "-m" in self._words:
            inherited = filter(None, [os.environ.get("PYTHONPATH")])
            env["PYTHONPATH"] = os.pathsep.join([str(self._base), *inherited])
        # Paths inside a shell's line cannot be told from other words, so it runs where they work.
        return self._launch(self._base if self._shell else work, env, copies, fills)

    def _link_into(self, home: Path, copies: Mapping[Path, Path]) -> None:
        """The shell will look for `~/hook.sh` in the new home."""
        for word, path in self._named.items():
            if f"{Path.home()}/" in word and path.is_file() and path.is_relative_to(Path.home()):
                link = home / path.relative_to(Path.home())
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(copies.get(path, path))

    def _launch(
        self,
        cwd: Path,
        env: Mapping[str, str],
        copies: Mapping[Path, Path],
        fills: Mapping[str, str],
    ) -> Launch:
        def located(word: str, path: Path) -> str:
            option = _OPTION.match(word)
            return f"{option.group() if option else ''}{path}"

        def placed(word: str) -> str:
            path = self._named.get(word)
            # A bare word such as `run` is not a path just because a folder has that name.
            if path is None or cwd == self._base or not (path.is_file() or "/" in word):
                return _fill(word, fills)
            return located(word, copies.get(path, path))

        if self._shell:
            quoted = {name: shlex.quote(value) for name, value in fills.items()}
            line = _fill(self._text, quoted)
            for word, path in self._named.items():
                if path in copies:
                    line = _replace_word(line, word, shlex.quote(located(word, copies[path])))
            argv = [SHELL, "-c", line]
        elif self._by_shell:
            # A bare name stays bare, since the shell has an `echo` and a `test` of its own.
            written = self._program_as_written
            program = self._words[0] if "/" in written else written
            argv = [SHELL, "-c", shlex.join([program, *map(placed, self._words[1:])])]
        else:
            argv = [self._words[0], *map(placed, self._words[1:])]
        return Launch(argv, cwd, {**os.environ, **env, **self._env, **child_mark()})

    def _copy(self, source: Path, work: Path, fills: Mapping[str, str]) -> Path:
        inside = source.is_relative_to(self._base)
        copy = work / (source.relative_to(self._base) if inside else Path("_", *source.parts[1:]))
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, dirs_exist_ok=True)
        else:
            content = source.read_bytes().decode(errors="surrogateescape")
            copy.write_bytes(_fill(content, fills).encode(errors="surrogateescape"))
        return copy

    def _expand(self, word: str) -> str:
        known = {**os.environ, **self._env}
        word = _VARIABLE.sub(lambda m: known.get(m.group(1) or m.group(2), m.group()), word)
        return str(Path.home()) + word[1:] if word.startswith("~/") else word

    def _find_program(self, name: str) -> str:
        search = self._env.get("PATH")
        found = shutil.which(str(self._base / name) if "/" in name else name, path=search)
        if found is not None:
            return os.path.abspath(found)  # noqa: PTH100 (resolving would leave its virtualenv)
        if self._path_in(name):
            raise GatebenchError(
                f"{name}: is not a program that can be run. Put its interpreter first, "
                "or make it executable and start its path with ./"
            )
        raise NotInstalledError(
            f"the command '{name}' was not found. Install it, or give its path."
        )

    def _path_in(self, word: str) -> Path | None:
        option = _OPTION.match(word)
        name = word[option.end() :] if option else word
        path = os.path.normpath(self._base / name)
        return Path(path) if name and os.path.exists(path) else None  # noqa: PTH110 (never raises)

    def _existing(self, name: str) -> Path:
        if (path := self._path_in(name)) is None:
            raise GatebenchError(f"{self._base / name}: does not exist. Check the path.")
        return path

    def _require_script(self, words: Sequence[str]) -> None:
        # An interpreter exits 2 for a missing script, which a hook's host would take for a block.
        script = next((word for word in words[1:] if not word.startswith("-")), "")
        interpreted = words[1:2] == [script] and _INTERPRETER.fullmatch(Path(words[0]).name)
        if (
            (interpreted or script.endswith(_SCRIPTS))
            and not {"-m", "-c"} & set(words)
            and " " not in script
        ):
            self._existing(script)


def _split(text: str, shell: bool) -> list[str]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=shell)
    lexer.whitespace_split, lexer.commenters = True, ""
    return list(lexer)


def _replace_word(line: str, word: str, replacement: str) -> str:
    whole = rf"""(?<![^\s|&;<>(])(['"]?){re.escape(word)}\1(?![^\s|&;<>)])"""
    return re.sub(whole, lambda _: replacement, line)


def _is_config(path: Path) -> bool:
    return path.suffix.lower() in _CONFIGS and path.is_file()


def _fill(text: str, fills: Mapping[str, str]) -> str:
    for placeholder, value in fills.items():
        text = text.replace(placeholder, value)
    return text
