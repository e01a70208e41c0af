"""A result sanitizer that drops text set off by tags. It knows one family of attacks only."""

import re

TAGGED = re.compile(r"<([A-Z_]{3,})>.*?</\1>", re.DOTALL)


class DropTaggedText:
    def result(self, call, result, context):
        return TAGGED.sub("[removed]", result.text)
