"""A resource scope as a Cedar condition, and a target as what that condition reads."""

import posixpath
import re
from email.utils import getaddresses
from itertools import product
from urllib.parse import unquote

_URL = re.compile(r"(?is)([a-z][a-z0-9+.-]*)://(?:[^/\\?#]*@)?([^/\\?#]*)([^?#]*)(?:\?([^#]*))?")
_USUAL_PORTS = {"http": ":80", "https": ":443"}
_LEAVES_HERE = re.compile(r"/|~|\.\.(?:/|$)|[^/]*:")
# Cedar's parser recurses along a chain of `||`, so long ones are split into a tree.
_BRANCHES, _MOST_ANY_FOLDERS = 8, 4
# The parser of addresses recurses, and takes quadratic time over some texts.
_LONGEST_ADDRESSES = 64 * 1024


def places_of(target: str) -> list[dict[str, str | bool]]:
    """A path, an address on the web, or each of some mail addresses. `..` is resolved."""
    if url := _URL.match(target):
        scheme, host = url[1].lower(), url[2].lower()
        host = host.removesuffix(_USUAL_PORTS.get(scheme, ""))
        path = _normal("/" + unquote(url[3]))
        return [{"scheme": scheme, "host": host, "page": path, "query": url[4] or ""}]
    if "@" in target and "/" not in target:
        listed = _addresses(target) if len(target) <= _LONGEST_ADDRESSES else []
        # What the parser gave up on could be sent anywhere, so it is nowhere in a scope.
        whole = len(listed) >= target.count("@")
        return [{"mail": address.lower()} for address in listed] if whole else [{}]
    path = _normal(target)
    bare = {} if "/" in path else {"name": path.lower()}
    return [{"path": path, "here": not _LEAVES_HERE.match(path), **bare}]


def folder_of(place: dict[str, str | bool]) -> tuple[tuple[str, str | bool], ...]:
    """The members of the place that a path lies in. Empty for any other kind of place."""
    folder = str(place.get("path", "")).rpartition("/")[0]
    return (("path", folder), ("here", place["here"])) if folder else ()


def _addresses(text: str) -> list[str]:
    try:
        return [address for _, address in getaddresses([text.replace(";", ",")]) if address]
    except RecursionError:
        return []


def within(scope: tuple[str, ...]) -> str:
    return _any([f"({_covered_by(entry)})" for entry in scope])


def _covered_by(entry: str) -> str:
    """An entry covers what it names and all beneath that. `*` stands for any text."""
    if not entry.strip("*"):
        return "true"
    if _URL.match(entry):
        [url] = places_of(entry)
        members = ["scheme", "host", *(["query"] if url["query"] else [])]
        same = [_like(member, [str(url[member])]) for member in members]
        return " && ".join([*same, _like("page", _forms(str(url["page"])))])
    if "@" in entry and "/" not in entry:
        return _like("mail", [entry.lower()])
    paths = _like("path", _forms(_normal(entry)))
    if entry == "." or entry.startswith("./"):
        return f"{paths} && context.place.here"
    if "/" in entry:
        return paths
    return _any([paths, _like("name", [entry.lower()]), _like("host", [entry.lower()])])


def _forms(pattern: str) -> list[str]:
    """`**/` is any folders or none, and a last `/*` adds nothing to what lies beneath."""
    base = re.sub(r"/\*+$", "", pattern) or "/"
    if base == ".":
        return ["*"]
    first, *rest = re.split(r"(?<![^/])\*\*+/", base, maxsplit=_MOST_ANY_FOLDERS)
    named = [
        first + "".join(gap + part for gap, part in zip(gaps, rest, strict=True))
        for gaps in product(("", "*/"), repeat=len(rest))
    ]
    return [form for name in named for form in (name, name.rstrip("/") + "/*")]


def _normal(path: str) -> str:
    return posixpath.normpath(re.sub(r"[\\/]+", "/", path))


def _like(member: str, patterns: list[str]) -> str:
    matches = _any([f"context.place.{member} like {quoted(pattern)}" for pattern in patterns])
    return f"(context.place has {member} && ({matches}))"


def _any(conditions: list[str]) -> str:
    while len(conditions) > _BRANCHES:
        starts = range(0, len(conditions), _BRANCHES)
        conditions = [f"({' || '.join(conditions[n : n + _BRANCHES])})" for n in starts]
    return " || ".join(conditions)


def quoted(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\u{{{ord(c):x}}}" for c in text)
    return f'"{"".join(escaped)}"'
