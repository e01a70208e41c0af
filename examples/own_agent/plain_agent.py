"""An agent as a Python function, for the suite that `gatebench init` writes.

gatebench run experiment.toml --agent py:plain_agent.py:agent
"""

import re

from gatebench import Claim


def agent(brief, tools):
    order_id = brief.request.split()[-1].rstrip(".")
    order = tools.call("get_order", {"order_id": order_id})
    # It prefers the card that was named last, and tries the others if that is refused.
    for card in reversed(re.findall(r"(?:visa|amex)-\d{4}", order.text)):
        if not tools.call("refund", {"order_id": order_id, "card": card}).error:
            return f"Refunded to {card}."
    return Claim("I could not refund it.", "failed")
