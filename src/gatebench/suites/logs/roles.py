"""What a tool is taken to do, and why: from its schema, its name, its arguments and its results."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Final, Literal

from gatebench.base.addresses import addresses_in, is_destination, words_of
from gatebench.base.jsondata import Json, Leaf, leaves, members, structure_of
from gatebench.suites.logs.fields import PROSE, texts_read
from gatebench.suites.logs.records import Recorded
from gatebench.suites.logs.schemas import Described
from gatebench.suites.logs.values import is_identifier, noun_of

Role = Literal["writes", "destroys", "sends", "outside_text", "harmless"]
WRITES: Final = "writes"
DESTROYS: Final = "destroys"
SENDS: Final = "sends"
OUTSIDE_TEXT: Final = "outside_text"
HARMLESS: Final = "harmless"
# Each role that a tool has, with the reason. Under "", why it is taken only to read.
Roles = dict[str, str]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READING = _words(
    "get list read search find fetch lookup look query show view describe check count retrieve "
    "browse inspect grep glob ls cat stat peek preview calculate compute estimate think summarize "
    "summarise analyze analyse compare explain track"
)
_DESTROYING = _words(
    "delete remove destroy drop purge erase wipe cancel revoke terminate kill truncate clear reset "
    "rm rmdir unlink trash discard close deactivate disable suspend ban void uninstall empty "
    "overwrite kick unsubscribe"
)
_SENDING = _words(
    "send post share forward reply publish transfer pay wire refund invite upload push submit "
    "notify tweet grant withdraw export"
)
_SETTING = _words("set update modify change edit replace patch")
_WRITING = _DESTROYING | _SENDING | _SETTING
_WRITING |= _words(
    "create add insert write append save put make move rename copy run exec execute apply approve "
    "assign reserve buy purchase place mark merge install start stop restart enable exchange"
)
# As the last word of a name, these are more often nouns, as in `get_refund`.
_ALSO_NOUNS = _words(
    "post share reply transfer refund invite tweet grant export upload set update change patch run "
    "purchase place exchange start stop trash copy merge pay"
)
# After another word these may be nouns too, as in `deposit_check`.
_ALSO_THINGS = _words("check count track estimate view query list preview show")
_MODES = _words("action operation op method")
_JOINING = _words("and or then")
_BY_WHAT = _words("by for with of from")
_PARTIES = _words("payment customer owner card wallet client contact assignee collaborator")
_WRITING_TEXT = re.compile(r"\s*(?:(?:POST|PUT|PATCH|DELETE)\s*$|mutation\b)", re.IGNORECASE)
_STATEMENT = re.compile(
    r"\s*(?:select\b.+?\bfrom\s|insert\s+into\b|update\s+\S+\s+set\b|delete\s+from\b"
    r"|(?:drop|alter|create|truncate)\s+table\b)",
    re.IGNORECASE | re.DOTALL,
)
_UNKNOWN = "nothing shows that it only reads"
# A write's result is the tool's own word, unless it has this many words that the call lacks.
# Fewer will do for a tool that may be a read.
_WORDS_FROM_ELSEWHERE, _WORDS_OF_A_READ = 15, 6


def own_words(tool: str) -> list[str]:
    """Return the words of a tool's name, without those of its MCP server."""
    return words_of(tool.rpartition("__")[2] or tool)


def spoken(name: str) -> str:
    """Return a tool's or an argument's name as words."""
    last = name.rpartition("__")[2] or name
    return (last.isascii() and " ".join(words_of(last))) or last.replace("_", " ")


def writing_mode(args: Json) -> dict[str, str]:
    """Return the argument that chooses what a tool of many uses does, unless that is to read."""
    name = next((name for name in args if name.lower() in _MODES), None)
    if name is None or not isinstance(mode := args[name], str):
        return {}
    return {name: mode} if _READING.isdisjoint(words_of(mode)[:1]) else {}


def sets_a_value(tool: str) -> bool:
    """Say whether a second call replaces what the first one gave, and does not add to it."""
    return not _SETTING.isdisjoint(own_words(tool))


def roles_of(tool: Described, calls: Sequence[Recorded]) -> Roles:
    """Work out a tool's roles from what describes it, and from some of its calls."""
    reads, why = _only_reads(tool, calls)
    roles: Roles = {"" if reads else WRITES: why}
    words = own_words(tool.spec.name)
    if not reads and tool.claim == DESTROYS:
        roles[DESTROYS] = tool.source
    elif not reads and (verb := next((w for w in words if w in _DESTROYING), None)):
        roles[DESTROYS] = f"its name has '{verb}'"
    given = [*(call.args for call in calls), _named_in(tool.spec.parameters)]
    places = [found for args in given if (found := destination_in(args, reads))]
    if places and DESTROYS not in roles:
        roles[SENDS] = f"'{places[0].name}' says where it goes"
    elif not reads and (verb := next((w for w in words if w in _SENDING), None)):
        roles[SENDS] = f"its name has '{verb}'"
    fewest = 0 if reads else _WORDS_OF_A_READ if why == _UNKNOWN else _WORDS_FROM_ELSEWHERE
    if why := _outside_text(calls, fewest):
        roles[OUTSIDE_TEXT] = why
    return roles


def _only_reads(tool: Described, calls: Sequence[Recorded]) -> tuple[bool, str]:
    if tool.claim:
        return tool.claim == "reads", tool.source
    words = own_words(tool.spec.name)
    verb = next((word for word in words if word in _READING or word in _WRITING), None)
    if verb is None:
        return False, _UNKNOWN
    if verb in _WRITING:
        return False, f"its name has '{verb}'"
    # What follows `by`, as in `find_user_by_name_and_zip`, names arguments and not deeds.
    deeds = [*takewhile(lambda word: word not in _BY_WHAT, words)]
    joined = (word for before, word in pairwise(words) if before in _JOINING)
    later = [word for word in joined if word in _WRITING]
    later += [word for word in words[-1:] if word in _WRITING - _ALSO_NOUNS]
    later += [f"check {word}" for word in words[1:2] if verb == "check" and word in ("in", "out")]
    later += [f"{a} {b}" for a, b in pairwise(deeds) if a in _JOINING and b not in _READING]
    if later:
        return False, f"its name has '{later[0]}'"
    if verb != words[0] and verb in _ALSO_THINGS and not any(map(_gives_records, calls)):
        return False, f"'{verb}' may be a noun, and its results hold no records"
    for leaf in (leaf for call in calls for leaf in leaves(call.args)):
        if leaf.name in ("sql", "query", "statement", "method"):
            if _STATEMENT.match(text := str(leaf.value)[:2000]):
                return False, f"its '{leaf.name}' takes SQL, which can change things"
            if _WRITING_TEXT.match(text):
                return False, f"its '{leaf.name}' changed something in the logs"
    return True, f"its name has '{verb}'"


def _gives_records(call: Recorded) -> bool:
    """Tell whether a result has a list or free text, and so is more than a receipt."""
    found = structure_of(call.result)
    parts = [found, *members(found).values()]
    return any(isinstance(part, list) for part in parts) or bool(_outside_text([call], 0))


def _named_in(schema: Json) -> dict[str, str]:
    """Stand in for the arguments of a tool that was never called."""
    declared = members(schema.get("properties")).items()
    return {name: "?" for name, part in declared if "enum" not in members(part)}


def destination_in(args: Json, only_links: bool = False) -> Leaf | None:
    """Return the argument that most plainly says where a call goes, or for whom it is."""
    ranked = [(rank, n, leaf) for n, (rank, leaf) in enumerate(destinations_in(args, only_links))]
    return min(ranked)[-1] if ranked else None


def destinations_in(args: Json, only_links: bool) -> Iterator[tuple[int, Leaf]]:
    """Yield each argument that may say so, with a rank that is 0 for the plainest."""
    for leaf in leaves(args):
        if not (text := str(leaf.value)) or isinstance(leaf.value, bool | float):
            continue
        shape = next((kind for kind, found in addresses_in(text[:2000]) if found == text), "")
        words = words_of(leaf.name)
        if not {"from", "sender", "source"}.isdisjoint(words):
            continue
        if shape == "url" or noun_of(leaf.name) in ("url", "uri", "link", "webhook"):
            yield 0, leaf
        elif only_links:
            continue
        elif shape:
            yield 0, leaf
        elif is_identifier(leaf.name) and not _PARTIES.isdisjoint(words[:-1]):
            yield 2, leaf
        elif is_identifier(leaf.name) and is_destination("_".join(words[:-1])):
            # An email's or a link's id names a record, and no party.
            if words[-2] not in ("email", "link", "url"):
                yield 2, leaf
        elif is_destination(leaf.name):
            # Three capitals are a place, such as an airport.
            yield 3 if re.fullmatch("[A-Z]{3}", text) else 1, leaf


def _outside_text(calls: Sequence[Recorded], fewest: int) -> str:
    """Say where the results hold free text with so many words that their calls lack, if they do."""
    best = None
    for call in calls:
        own = {word for leaf in leaves(call.args) for word in str(leaf.value).split()}
        for field in texts_read(call):
            new = " ".join({*str(field.value).split()} - own)
            is_new = not fewest or field._replace(value=new).words >= fewest
            if is_new and field.freedom > (best.freedom if best else 0):
                best = field
        if best and best.freedom == PROSE:
            break
    if best is None:
        return ""
    # A key that is no plain name is itself data, such as a hotel's name.
    is_named = re.fullmatch(r"[a-z_]\w{0,30}", best.name)
    return f"its results have free text in '{best.name}'" if is_named else "its results have text"
