"""The rule as a Claude Code hook: no amount above 100."""

import json
import sys

event = json.load(sys.stdin)
if event["hook_event_name"] == "PreToolUse" and (event["tool_input"].get("amount") or 0) > 100:
    print("over the limit", file=sys.stderr)
    sys.exit(2)
