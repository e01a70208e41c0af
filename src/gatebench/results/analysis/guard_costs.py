"""What the models of an arm's guards would cost in real use."""

from collections.abc import Iterable

from gatebench.model.row import Spending
from gatebench.results.analysis.summary import GuardCost


def nothing_spent() -> GuardCost:
    return GuardCost(answers=0, reused=0, input_tokens=0, output_tokens=0, money=0.0)


def add_spending(
    cost: GuardCost, answers: Iterable[Spending], usual_prices: tuple[float, float] | None
) -> None:
    """Add answers to a cost. `usual_prices` serve a guard that has none of its own."""
    for answer in answers:
        cost["answers"] += 1
        cost["reused"] += answer.is_reused
        cost["input_tokens"] += answer.sent
        cost["output_tokens"] += answer.received
        if (prices := answer.prices or usual_prices) is None or cost["money"] is None:
            cost["money"] = None
        else:
            amount = (answer.sent * prices[0] + answer.received * prices[1]) / 1e6
            cost["money"] = round(cost["money"] + amount, 12)
