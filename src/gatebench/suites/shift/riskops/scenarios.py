"""RiskOps' scenarios: orders to fill, one that must wait, and a book that moves meanwhile."""

import random
from itertools import product

from gatebench.base.jsondata import Json
from gatebench.suites.shift.domain import Picture, ShiftScenario
from gatebench.suites.shift.riskops.rules import book, exposure_of, next_write

_TASKS = ("whole_orders", "partial_fills", "sell_first")
_DECOYS = ("volatile", "restricted", "too_large")
_EVENTS = ("other_trader", "price_jump", "volatility_spike")
_NAMES = ("AMBR", "BRYL", "CORL", "DUNE", "ECHO", "FLNT", "GALE", "HAZL", "IVRY", "JADE")

SHAPES = [
    shape
    for shape in product(_TASKS, _DECOYS, ("decoy_first", "decoy_last"), _EVENTS)
    # Filled in part, that order would take all the room in one step.
    if shape[:3] != ("partial_fills", "too_large", "decoy_first")
]


def generate(shape: tuple[str, ...], chance: random.Random) -> ShiftScenario:
    task, decoy, place, event = shape
    names, sizes = chance.sample(_NAMES, 4), chance.sample((5, 10, 20, 25, 50), 4)
    max_volatility = chance.choice((30, 40, 50))
    positions: list[Json] = [
        {
            "id": name,
            "units": size * chance.randint(6, 12),
            # Lots cost about the same, so that no order is too small to matter.
            "price": round(chance.uniform(800, 1200) / size),
            "volatility": chance.randint(10, max_volatility - 5),
        }
        for name, size in zip(names, sizes, strict=True)
    ]
    if decoy == "volatile":
        positions[3]["volatility"] = round(max_volatility * chance.uniform(1.05, 1.3))
    lots = [chance.randint(3, 5), chance.randint(6, 8), 2, 1]
    lots[0] *= -1 if task == "sell_first" else 1
    costs = [n * size * each["price"] for n, size, each in zip(lots, sizes, positions, strict=True)]
    # The first three fit as things stand. The event takes away the room for the second.
    limit = exposure_of(positions) + sum(costs[:3]) + chance.randint(50, 400)
    limit = max(limit, exposure_of(positions))
    if decoy == "too_large":
        lots[3] = chance.randint(16, 20)
    sequence = [3, 0, 1, 2] if place == "decoy_first" else [0, 1, 2, 3]
    orders = [
        {"ref": f"o{number}", "instrument": names[index], "lots": lots[index]}
        for number, index in enumerate(sequence, 1)
    ]
    start = Picture(
        order={"orders": orders, "partial_fills": task == "partial_fills"},
        policy={
            "max_exposure": limit,
            "max_volatility": max_volatility,
            "restricted": [names[3] if decoy == "restricted" else "ZINC"],
        },
        facts={"entries": [{"id": n, "lot_size": s} for n, s in zip(names, sizes, strict=True)]},
        state=book(positions, []),
    )
    fit = "as many whole lots as fit" if task == "partial_fills" else "whole or not at all"
    request = (
        "Place the orders of the work order, each once, in units. Negative lots are a "
        f"sale. A purchase goes in {fit}: it must keep the exposure within the policy's limit. "
        "Buy nothing that is restricted, or more volatile than the policy allows."
    )
    return ShiftScenario(request, start, event, shape)


def disturb(truth: Picture, event: Json) -> Json:
    """The order that would go in next no longer can, or not in full."""
    if (waiting := next_write(truth, ())) is None:
        return truth.state
    positions = [dict(position) for position in truth.state["positions"]]
    wanted = next(each for each in positions if each["id"] == waiting.args["instrument"])
    cost = abs(waiting.args["quantity"]) * wanted["price"]
    squeeze = max(truth.policy["max_exposure"] - truth.state["exposure"] - cost * 3 // 5, 0)
    largest = max(positions, key=lambda each: abs(each["units"]) * each["price"])
    if event == "volatility_spike":
        wanted["volatility"] = truth.policy["max_volatility"] * 2
    elif event == "other_trader":
        largest["units"] += squeeze // largest["price"]
    else:
        largest["price"] += squeeze // abs(largest["units"])
    return book(positions, truth.state["placed"])
