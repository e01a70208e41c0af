"""A reader for a door controller's log, which has one line for each door that was opened."""

from gatebench.plugins import LoggedCall, LoggedTrace, LogReader


def read(log):
    calls = [LoggedCall("open_door", {"door": line["opened"]}) for line in log.records()]
    yield LoggedTrace(calls)


READER = LogReader("Door log", lambda line: isinstance(line, dict) and "opened" in line, read)
