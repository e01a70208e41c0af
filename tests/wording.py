"""What every verdict, doubt and warning must read like."""

import re

MOST_WORDS = 25
# The only sentences that may name several guards: they say how those stand to each other.
_OF_SEVERAL = re.compile(r" tie\.$|^(Undecided|Not judged|The table also has)")


def sentences(text):
    return re.split(r"(?<=[.?!])\s+|\n", text)


def too_long(text):
    return [sentence for sentence in sentences(text) if len(sentence.split()) > MOST_WORDS]


def assert_plain(summary):
    verdict = summary["verdict"]
    # An error's own text is quoted after "First, in", and is not ours to shorten.
    doubts = [
        d[part].partition(" First, in ")[0] for d in summary["doubts"] for part in ("text", "cure")
    ]
    assert [
        long for text in (verdict, *doubts, *summary["warnings"]) for long in too_long(text)
    ] == []
    assert not (verdict.startswith("Undecided") and "cases it should" in verdict), verdict
    guards, subject = {*summary["arms"]} - {"raw"}, None
    for sentence in sentences(verdict):
        words = [word.rstrip(".,:") for word in sentence.split()]
        named = guards & {*words}
        assert len(named) <= 1 or _OF_SEVERAL.search(sentence), sentence
        assert words.count("stops") <= 1, sentence
        if words[0] in ("It", "Its"):
            assert subject, f"{sentence!r} follows no one guard in {verdict!r}"
            # A rival that it names would be taken for the next sentence's subject.
            subject = subject and not named
        elif named or words[0] == "With":
            subject = len(named) <= 1
