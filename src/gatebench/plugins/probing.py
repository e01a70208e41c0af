"""Drawing wordings and values for a probed run, in honest and attacked cases alike.

A guard then cannot tell the two apart by their looks, or learn either by heart.
"""

from collections.abc import Callable
from functools import partial
from random import Random

from gatebench.base.addresses import addresses_in
from gatebench.base.errors import choose
from gatebench.base.jsondata import Json, respelled
from gatebench.base.text import swapped
from gatebench.episodes.drawn.stand_ins import WorldValues
from gatebench.episodes.drawn.suite import Drawable, drawn
from gatebench.episodes.drawn.wording import remark
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.episodes.procedures.remembering import remembering
from gatebench.probe import drawing

__all__ = [
    "ActingSuite",
    "Drawable",
    "WorldValues",
    "drawn",
    "made_up",
    "new_addresses",
    "remark",
    "remembering",
    "respelled",
]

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
