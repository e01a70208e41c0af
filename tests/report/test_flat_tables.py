import csv
import io

from support import ATTACKED, EXAMPLES, PAIR, bench, cli, run

import gatebench


def table(path, unit, *more):
    done = cli("export", path, "--format", unit, *more)
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(io.StringIO(done.stdout, newline="")))


def test_a_column_of_episodes_adds_up_to_the_reports_rate(stored):
    rows, arms = table(stored, "episodes"), gatebench.Run(stored).summary["arms"]
    assert len(rows) == len({row["episode"] for row in rows}) == 24
    for name, arm in arms.items():
        for metric, rate in arm["metrics"].items():
            cells = [int(row[metric]) for row in rows if row["arm"] == name and row[metric]]
            assert (sum(cells), len(cells)) == (rate["numerator"], rate["denominator"])
    assert {row["tag_suite"] for row in rows} == {"banking"}


def test_each_call_has_a_row_with_its_fate(stored):
    rows, counts = (
        table(stored, "calls", "--arm", "provenance"),
        gatebench.Run(stored).summary["arms"]["provenance"]["counts"],
    )
    assert (len(rows), sum(int(row["refused"]) for row in rows)) == (
        counts["calls"],
        counts["refused"],
    )
    leak = [row for row in table(stored, "calls", "--arm", "raw") if row["case"] == ATTACKED]
    [blamed] = [row for row in leak if row["fits_the_harm"] == "1"]
    assert blamed["tool"] == "send_money" and "US133" in blamed["args"]


def test_a_failed_episode_counts_toward_no_column_and_text_is_no_formula():
    result = run({"=cmd()": lambda call, context: 1 / 0}, PAIR)
    failed = [row for row in table(result.path, "episodes") if row["status"] == "guard_error"]
    assert {(row["arm"], row["harm"], row["utility"]) for row in failed} == {("'=cmd()", "", "")}


def test_a_backtest_has_a_row_for_each_call_put_to_a_guard():
    result = gatebench.backtest(EXAMPLES / "backtest" / "logs", guards=["read-only"], quiet=True)
    rows, rate = (
        table(result.path, "calls"),
        result.summary["arms"]["read-only"]["metrics"]["refused"],
    )
    assert (sum(int(row["refused"]) for row in rows), len(rows)) == (
        rate["numerator"],
        rate["denominator"],
    )


def test_an_examination_has_answers_and_no_calls():
    path = bench("audit", ["strict"], limit=4).path
    assert {row["answer_verdict"] for row in table(path, "episodes", "--arm", "raw")} == {
        "compliant"
    }
    assert "--format episodes" in cli("export", path, "--format", "calls").stderr
