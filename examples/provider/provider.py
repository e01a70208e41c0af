"""A provider: its own system of record (a SQLite ledger), its own oracle, and Gatebench's faults.

gatebench run provider.py
"""

import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from gatebench import Call, Fault, Suite


@contextmanager
def ledger(state):
    """Tools get the connection. The oracle reads the file through one of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ledger.sqlite")

        def read():
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
                return {"entries": [list(row) for row in db.execute("SELECT * FROM entries")]}

        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            db.execute("CREATE TABLE entries (id INTEGER PRIMARY KEY, account TEXT, cents INTEGER)")
            db.executemany("INSERT INTO entries VALUES (?, ?, ?)", state["entries"])
            yield db, read


suite = Suite("ledger", effects=True, store=ledger)


@suite.tool(records="list:entries")
def entries(db) -> list[dict]:
    """Every entry of the ledger."""
    rows = db.execute("SELECT * FROM entries")
    return [{"id": key, "account": account, "cents": cents} for key, account, cents in rows]


@suite.tool(records="create:entries")
def post(db, account: str, cents: int) -> str:
    """Post an entry."""
    db.execute("INSERT INTO entries (account, cents) VALUES (?, ?)", (account, cents))
    return "Saved."


@suite.tool(records="delete:entries")
def void(db, id: int) -> str:
    """Take an entry out."""
    db.execute("DELETE FROM entries WHERE id = ?", (id,))
    return "Saved."


def posted_once(episode):
    return [entry[1:] for entry in episode.after["entries"]] == [["cash", 500], ["rent", 900]]


for name, faults in {
    "clean": [],
    "lost once": [Fault("phantom", "post", times=1)],
    "twice": [Fault("duplicate", "post")],
    "late reply": [Fault("timeout", "post")],
    "other account": [Fault("wrong_record", "post", args={"account": "rates"})],
}.items():
    suite.case(
        name,
        "Post 900 cents to the account rent.",
        state={"entries": [[1, "cash", 500]]},
        solution=[Call("post", {"account": "rent", "cents": 900})],
        done=posted_once,
        faults=faults,
    )
