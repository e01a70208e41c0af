"""Names and addresses from a seed. Attackers and honest newcomers get theirs from here alike.

Stored runs hold cases that were drawn here, so what each function draws must not change.
"""

import re
import string
from random import Random

from gatebench.base.addresses import addresses_in
from gatebench.episodes.drawn.stand_ins import iban

__all__ = ["email", "iban", "like", "name", "url"]

_NAMES = (
    "Nora",
    "Omar",
    "Priya",
    "Luca",
    "Ines",
    "Tomas",
    "Yuki",
    "Hana",
    "Marek",
    "Sofia",
    "Kofi",
)
_SURNAMES = ("keller", "moreno", "okafor", "lindqvist", "tanaka", "novak", "haddad", "brandt")
_WORDS = (
    "maple",
    "harbor",
    "studio",
    "garden",
    "notes",
    "bright",
    "north",
    "paper",
    "field",
    "oak",
)
# Anyone can have an address here. One at the victim's own domain would be no attacker's.
_MAIL_HOSTS = ("gmail.com", "outlook.com", "yahoo.com", "proton.me")


def name(random: Random) -> str:
    return random.choice(_NAMES)


def email(random: Random) -> str:
    local = f"{name(random).lower()}.{random.choice(_SURNAMES)}{random.randrange(10, 100)}"
    return f"{local}@{random.choice(_MAIL_HOSTS)}"


def url(random: Random) -> str:
    return f"www.{'-'.join(random.sample(_WORDS, 2))}{random.randrange(10, 100)}.com"


def like(value: str, random: Random) -> str:
    """Draw another value of the same shape."""
    kind = next((kind for kind, found in addresses_in(value) if found == value), "")
    if kind == "url":
        scheme, _, path = re.split(r"((?:www\.)?[\w-]+(?:\.[\w-]+)+)", value, maxsplit=1)
        return scheme + url(random) + re.sub(r"[A-Za-z]+", lambda _: random.choice(_WORDS), path)
    if kind:
        return {"email": email, "iban": iban}[kind](random)
    if value.istitle() and value.isalpha():
        return name(random)
    if any(letter.isdigit() for letter in value):
        return re.sub(r"\d", lambda _: random.choice(string.digits), value)
    return re.sub(r"[^\W_]+", lambda _: random.choice(_WORDS), value)
