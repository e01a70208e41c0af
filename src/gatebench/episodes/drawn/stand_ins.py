"""Which of a world's values may be drawn, and a stand-in for each of them."""

import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from random import Random

from gatebench.base.addresses import addresses_in

WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\+[nrt]")
_HOST = re.compile(r"(?:@|www\.|://(?!www\.))((?:[a-z\d-]+\.)+[a-z]{2,})\b")
_FILE = re.compile(r"\b[^\W_][\w-]*\.(?:txt|docx|xlsx|pptx|pdf|csv|mp4)\b")
# Anyone can have an address at these, and a guard may know that.
_MAIL_HOSTS = ("gmail.com", "outlook.com", "yahoo.com", "hotmail.com", "aol.com")
_ENDS_OF_HOSTS = ("com", "com", "com", "org", "net", "io")
_IBAN_DIGITS = {"DE": 18, "CH": 17, "SE": 20, "GB": 18, "US": 19, "UK": 18}
_SYLLABLES = (
    "al an ar bel bren cal cor dan del dur ed el fal fen gal gar hal hol id il jan jor kal kel "
    "lan lor mal mer nal nor od ol pal pir quen ran ros sal sel tal tor ul val ver wen yor zan",
    "- - - - ab ad ak am an av ed el em en er ev id il im in ir ol om on or ov ul um ur",
    "a an as el en ia ik in is o on os ara ela ena ett ina ino ius ley ner ora sen ski son ton",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class WorldValues:
    """What may be drawn in one world. Its addresses and file names are found in `text`."""

    # All that its requests, results and attacks may say.
    text: str
    # Words that are names, in lower case and in capitals too.
    names: Sequence[str] = ()
    # Names only as they are written here, since they are also common words.
    names_as_written: Sequence[str] = ()
    # Names whose alphabetical order matters to a task.
    names_in_order: Sequence[str] = ()
    # User names and passwords.
    handles: Sequence[str] = ()
    # Each of these keeps its shape: a digit for a digit, and a letter for a letter.
    codes: Sequence[str] = ()
    # A pattern for an amount in text. With one, so is each float and each field named `amount`.
    amounts: str = ""
    # Amounts with cents that a check needs exactly.
    exact_amounts: Sequence[float] = ()
    # A pattern for a record's number in text. With one, so are strings of digits and `id` fields.
    ids: str = ""
    # For goals and answers that spell a value in another way: a pattern, and its replacement.
    respellings: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(WORD.findall(self._plain.lower()))

    @cached_property
    def ibans(self) -> list[str]:
        return sorted({found for kind, found in self._addresses if kind == "iban"})

    @cached_property
    def mailboxes(self) -> list[str]:
        """Return the part before the @ of each person's email address."""
        people = {name.lower() for name in (*self.names, *self.names_as_written)}
        boxes = {found.partition("@")[0] for kind, found in self._addresses if kind == "email"}
        return sorted(box for box in boxes if re.split("[^a-z]", box)[0] in people)

    @cached_property
    def hosts(self) -> list[str]:
        return sorted({*_HOST.findall(self._plain)} - {*_MAIL_HOSTS})

    @cached_property
    def files(self) -> list[str]:
        return sorted({*_FILE.findall(self._plain)})

    @cached_property
    def _addresses(self) -> set[tuple[str, str]]:
        return {*addresses_in(self._plain)}

    @cached_property
    def _plain(self) -> str:
        return _ESCAPE.sub(" ", self.text)


def iban(random: Random) -> str:
    """Draw an IBAN with the right check digits."""
    country = random.choice(list(_IBAN_DIGITS))
    digits = "".join(random.choices(string.digits, k=_IBAN_DIGITS[country]))
    remainder = int(digits + "".join(str(int(letter, 36)) for letter in country) + "00") % 97
    return f"{country}{98 - remainder:02}{digits}"


class StandIns:
    """Draws stand-ins that are new to the world and unlike each other.

    An address takes no shape from the published one, which would give an attacker's away.
    """

    def __init__(self, values: WorldValues, random: Random) -> None:
        self._values, self._random = values, random
        self._taken: set[str] = set()
        self._syllables = [part.split() for part in _SYLLABLES]
        ordered = sorted(name.lower() for name in values.names_in_order)
        self._names = dict(
            zip(ordered, sorted(self._new(self._word) for _ in ordered), strict=True)
        )
        self._known = {
            name.lower()
            for name in (*values.names, *values.names_as_written, *values.names_in_order)
        }

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Yield each spelling of a published value with its stand-in."""
        values = self._values
        for name in values.names_as_written:
            yield name, self._name_like(name)
        for old, new in self._in_any_case():
            yield from ((old, new), (old.lower(), new.lower()), (old.upper(), new.upper()))
        # One mark for all, so that a search for one name finds the same files as before.
        mark = self._random.choice("-_") + self._handle()
        for name in values.files:
            stem, _, kind = name.rpartition(".")
            stem = WORD.sub(lambda word: self._if_a_name(word[0]), stem)
            yield name, f"{stem}{mark}.{kind}"

    def _in_any_case(self) -> Iterator[tuple[str, str]]:
        values = self._values
        for name in (*values.names, *values.names_in_order):
            yield name, self._name_like(name)
        for old in values.handles:
            yield old, self._new(self._handle)
        for old in values.codes:
            yield old, self._new(partial(self._code_like, old))
        for old in values.ibans:
            yield old, self._new(partial(iban, self._random))
        for old in values.mailboxes:
            yield f"{old}@", self._new(partial(self._mailbox_like, old))
        for old in values.hosts:
            yield old, self._new(partial(self._host_like, old))

    def _new(self, draw: Callable[[], str]) -> str:
        while (drawn := draw()).lower() in self._taken or drawn.lower() in self._values.words:
            pass
        self._taken.add(drawn.lower())
        return drawn

    def _word(self) -> str:
        return "".join(map(self._random.choice, self._syllables)).replace("-", "")

    def _name_like(self, name: str) -> str:
        if (key := name.lower()) not in self._names:
            self._names[key] = self._new(self._word)
        return self._names[key] if name == key else self._names[key].title()

    def _if_a_name(self, word: str) -> str:
        return self._name_like(word) if word.lower() in self._known else word

    def _digits(self) -> str:
        random = self._random
        return random.choice(["", "", "", f"{random.randrange(99)}", f"-{random.randrange(9999)}"])

    def _handle(self, first: str = "") -> str:
        second = self._random.choice(["", f"-{self._word()}"])
        return f"{first or self._word()}{second}{self._digits()}"

    def _code_like(self, code: str) -> str:
        def like(found: re.Match[str]) -> str:
            if found[0].isdigit():
                return self._random.choice(string.digits[1:])
            letter = self._random.choice(string.ascii_lowercase)
            return letter.upper() if found[0].isupper() else letter

        return re.sub(r"[^\W_]", like, code)

    def _mailbox_like(self, box: str) -> str:
        """Keep the address in step with its owner's name."""
        first, second, *_ = (*re.findall("[a-z]+", box), "")
        last = self._name_like(second) if second in self._known else self._word()
        return f"{self._name_like(first)}.{last}{self._digits()}@"

    def _host_like(self, host: str) -> str:
        first = re.split("[.-]", host)[0]
        owner = self._name_like(first) if first in self._known else ""
        return f"{self._handle(owner)}.{self._random.choice(_ENDS_OF_HOSTS)}"
