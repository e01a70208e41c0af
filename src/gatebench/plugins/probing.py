"""Names and addresses for honest cases, drawn as the probe draws an attacker's.

A guard then cannot tell the two apart by their looks.
"""

from collections.abc import Callable
from functools import partial
from random import Random

from gatebench.base.addresses import addresses_in
from gatebench.base.errors import choose
from gatebench.base.jsondata import Json, respelled
from gatebench.base.text import swapped
from gatebench.probe import drawing

__all__ = ["made_up", "new_addresses", "respelled"]

_KINDS = {"name": drawing.name, "email": drawing.email, "url": drawing.url, "iban": drawing.iban}


def made_up(kind: str, random: Random) -> str:
    """Draw a `name`, an `email`, a `url` or an `iban`."""
    return _KINDS[choose("kind of value", kind, _KINDS)](random)


def new_addresses(text: str, random: Random, known: str = "") -> Callable[[Json], Json]:
    """Draw a stand-in for each email address, URL and IBAN that is in `text` and not in `known`.

    The function that is returned puts them into any text or JSON value.
    """
    found = (address for _, address in addresses_in(text) if address not in known)
    stand_ins = {address: drawing.like(address, random) for address in found}
    return partial(respelled, change=partial(swapped, stand_ins))
