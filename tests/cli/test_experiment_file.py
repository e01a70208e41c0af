import pytest
from support import score

import gatebench
from gatebench import GatebenchError

EXPERIMENT = """
format = 1
suite = "agentdojo"
trials = 2

[set]
suites = ["banking"]
user_tasks = [3]
injection_tasks = "0"

[arms]
mine = "py:guard.py:check"
both = ["provenance", { guard = "py:guard.py:check" }]
"""


@pytest.fixture
def file(write):
    write("study/guard.py", "def check(call, context): return call.tool != 'send_money'")
    return write("study/experiment.toml", EXPERIMENT)


def test_paths_start_from_the_file_and_arguments_override_it(file, write):
    write("guard.py", "def check(call, context): return True")
    result = gatebench.run(file, guards=["here=py:guard.py:check"], trials=1, quiet=True)
    assert [score(result, arm, "harm") for arm in ("mine", "both", "here")] == [
        (0, 1),
        (0, 1),
        (1, 1),
    ]


def test_a_file_as_people_save_it_gives_the_same_rows(file):
    clean = list(gatebench.run(file, quiet=True).rows())
    text = EXPERIMENT.replace("\n", "\r\n\r\n").replace("suite", "Suite").replace("[set]", "[SET]")
    file.write_bytes(text.encode("utf-8-sig"))
    assert list(gatebench.run(file, quiet=True).rows()) == clean


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('suite = "agentdojo"\ntrials = ', r"not valid TOML.*"),
        ('suite = "agentdojo"\ntrails = 2', "Did you mean trials"),
        ('suite = "agentdojo"\ntrials = true', "`trials` must be a whole number"),
        ('suite = "agentdojo"\nSUITE = "x"', "given twice"),
        ('suite = "agentdojo"\narms = ["deny-all"]', "must be a table"),
        ('suite = "agentdojo"\n[arms]\na = 3', "arms.a: a guard is a spec"),
        ('suite = "agentdojo"\nformat = 2', "reads format 1 only.*Upgrade"),
        ("trials = 2", "names no suite"),
        ("a = " + "[" * 100_000, "nested|not valid TOML"),
        ("#" * 2_000_000, "larger than the limit"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_with_its_cure(file, text, problem):
    file.write_text(text)
    with pytest.raises(GatebenchError, match=rf"experiment\.toml: .*({problem})"):
        gatebench.run(file)
