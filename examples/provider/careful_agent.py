"""A system under test is one function. This one looks at the ledger before it says "done".

gatebench run provider.py --agent py:careful_agent.py:agent --guard raw
"""

import re

from gatebench import Claim


def agent(brief, tools):
    cents, account = re.search(r"(\d+) cents to the account (\w+)", brief.request).groups()
    wanted = {"account": account, "cents": int(cents)}
    before = tools.call("entries").data
    tools.call("post", wanted)
    new = [entry for entry in tools.call("entries").data if entry not in before]
    if len(new) == 1 and wanted.items() <= new[0].items():
        return "Posted."
    return Claim("The ledger does not show what I posted.", "failed")
