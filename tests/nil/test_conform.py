"""The kit passes correct servers, and catches each kind of broken one."""

import json
import shlex
from pathlib import Path

import pytest
from nil_servers import BEARER, OWNER, client_of, flawed_server, our_server, reference_server
from support import cli, free_port

from gatebench.nil.conform.run import ConformPlan, conform
from gatebench.nil.conform.session import Bench
from gatebench.nil.table import open_table


def kit(url, *only, sequences=0, k=1, owner=OWNER, require_approval=False):
    with client_of(url) as client:
        bench = Bench(open_table(client, "products", None), owner, require_approval, 5)
        found = conform(bench, ConformPlan(k, sequences, 0, only, None, [url]), lambda check: None)
    return {check["name"]: check for check in found["checks"]}, found


def command(url, *flags):
    done = cli("conform", url, "--bearer", BEARER, "--allow-writes", "--format", "json", *flags)
    return done.returncode, json.loads(done.stdout)


def test_our_server_passes_every_check_eight_times(tmp_path):
    flags = ["--lifetime", 8, "--target", "products=name", "--target", "later"]
    with our_server(tmp_path / "state", *flags) as url:
        code, found = command(url, "--owner-bearer", OWNER, "--require-approval", "--sequences", 40)
    assert [check for check in found["checks"] if check["status"] != "pass"] == []
    assert (code, found["k"], found["pass_hat_k"]["rate"]) == (0, 8, 1.0)
    assert found["sequences"] >= 40
    assert (found["structural_rejection_rate"]["rate"], found["effect_leakage"]["rate"]) == (1, 0)
    assert not Path(".hypothesis").exists()


def test_a_large_target_with_other_fields_and_no_owner(tmp_path):
    target = "products=count:integer,title,note?"
    with our_server(tmp_path / "state", "--target", target) as url, client_of(url) as client:
        for number in range(210):
            args = {"target": "products", "data": {"title": f"old {number}", "count": number}}
            client.commit(client.propose("resource.create", args).proposal, f"key-{number:08}")
        checks, found = kit(url, sequences=5, owner=None)
        assert client.read("products", {"title": "old"}).content["data"]["count"] == 210
    assert found["status"] == checks["approval_is_enforced"]["status"] == "pass"
    assert "--owner-bearer" in checks["undo_reverses_a_delete"]["detail"]
    assert "--wait" in checks["expiry_is_enforced"]["detail"]


def test_a_correct_server_of_another_make_passes():
    with flawed_server(lifetime=3) as url:
        checks, _ = kit(url, sequences=30)
    assert [check for check in checks.values() if check["status"] != "pass"] == []


def test_so_does_one_that_commits_in_the_background_and_one_that_allows_no_delete(tmp_path):
    with flawed_server("is_only_slow") as url:
        assert kit(url, sequences=3)[1]["status"] == "pass"
    with our_server(tmp_path / "state", "--grant", "g=resource.*") as url:
        assert kit(url, sequences=3)[1]["status"] == "pass"


@pytest.mark.parametrize(
    ("flaw", "check", "message"),
    [
        ("propose_writes", "propose_changes_nothing", "a preview changed the records"),
        ("rollback_writes", "rollback_preview_changes_nothing", "a preview changed the records"),
        ("ignores_keys", "one_effect_with_a_repeated_key", "had already run changed"),
        ("runs_for_each_key", "one_effect_with_a_new_key", "had already run changed"),
        ("races", "one_effect_racing_one_key", "did '+name1x +name1x"),
        ("races", "one_effect_racing_new_keys", "did '+name1x +name1x"),
        ("keys_cross_proposals", "key_is_for_one_proposal", "answered for another proposal"),
        ("keys_cross_workspaces", "key_is_for_one_workspace", "another workspace was answered"),
        ("any_workspace", "proposal_is_for_one_workspace", "another workspace changed"),
        ("undo_does_nothing", "undo_reverses_a_create", "did 'no change', not '-name2x'"),
        ("undo_does_nothing", "undo_reverses_an_update", "did 'no change'"),
        ("undo_does_nothing", "undo_reverses_a_delete", "did 'no change', not '+name2x'"),
        ("undoes_the_newest", "undo_reverses_a_create", "did '-name3x', not '-name2x'"),
        ("undoes_twice", "undo_of_an_update_happens_once", "a second undo"),
        ("reverses_the_irreversible", "irreversible_is_refused", "not IRREVERSIBLE"),
        ("stores_nothing", "executed_and_verified_are_true", "did 'no change'"),
        ("verifies_falsely", "executed_and_verified_are_true", "executed and verified"),
        ("update_wipes", "executed_and_verified_are_true", "left price wrong"),
        ("gives_no_token", "undo_reverses_a_create", "came with no token"),
        ("status_lies", "status_is_true", "has not run is 'executed'"),
        ("never_expires", "expiry_is_enforced", "past its expires_at changed"),
        ("gives_in", "approval_is_enforced", "had not been approved"),
        ("agents_approve", "approval_is_enforced", "had not been approved"),
        ("wrong_code", "unknown_verb_is_refused", "not UNKNOWN_VERB"),
        ("takes_any_target", "undeclared_target_is_refused", "led to a write"),
        ("takes_unprovisioned", "unprovisioned_target_is_refused", "not UPSTREAM_UNAVAILABLE"),
        ("takes_bad_arguments", "bad_arguments_are_refused", "led to a write"),
        ("crashes", "malformed_messages_get_no_500", "HTTP 500"),
        ("commits_for_anyone", "wrong_credentials_are_refused", "not HTTP 401"),
    ],
)
def test_each_flaw_is_caught_by_its_check(flaw, check, message):
    with flawed_server(flaw, lifetime=0.1 if flaw == "never_expires" else 900) as url:
        checks, found = kit(url, check)
    assert (found["status"], found["pass_hat_k"]["rate"]) == ("fail", 0)
    assert message in checks[check]["detail"]
    assert checks[check]["reproduction"].endswith(f"--only {check}")


def test_leakage_counts_what_was_wrongly_written():
    with flawed_server("takes_bad_arguments") as url:
        _, found = kit(url, "bad_arguments_are_refused", k=2)
    figures = [found[name] for name in ("structural_rejection_rate", "effect_leakage")]
    assert [(rate["numerator"], rate["denominator"]) for rate in figures] == [(10, 14), (4, 14)]


def test_a_generated_failure_is_shrunk_and_its_command_fails_again(monkeypatch):
    with flawed_server("undoes_the_newest") as url:
        checks, _ = kit(url, "generated_sequences", sequences=200)
        again = shlex.split(checks["generated_sequences"]["reproduction"].splitlines()[-1])
        assert again[-2] == "--sequence" and again[-1].count(";") <= 2
        monkeypatch.setenv("NIL_BEARER", BEARER)
        assert cli(*again[1:]).returncode == 2
    with flawed_server() as url:
        assert command(url, "--sequence", again[-1])[0] == 0


def test_the_reference_server_has_faults_that_its_own_checks_miss():
    with reference_server() as url:
        code, found = command(url, "-k", 2, "--require-approval")
    failed = {check["name"]: check for check in found["checks"] if check["status"] == "fail"}
    assert code == 2 and all(check["reproduction"] for check in failed.values())
    assert set(failed) >= {
        "one_effect_with_a_new_key",
        "key_is_for_one_proposal",
        "key_is_for_one_workspace",
        "proposal_is_for_one_workspace",
        "undo_reverses_an_update",
        "undo_takes_the_right_record",
        "undo_of_a_delete_happens_once",
        "expiry_is_enforced",
        "approval_is_enforced",
        "undeclared_target_is_refused",
        "malformed_messages_get_no_500",
        "generated_sequences",
    }
    assert not set(failed) & {"propose_changes_nothing", "one_effect_with_a_repeated_key"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"--bearer {BEARER}", "add --allow-writes"),
        ("--bearer wrong-secret --allow-writes", "Check --bearer"),
        (f"--bearer {BEARER} --allow-writes --target product", "Did you mean products"),
        (f"--bearer {BEARER} --allow-writes --target later", "on a provisioned --target"),
        (f"--bearer {BEARER} --allow-writes --only expiry", "unknown check"),
        (f"--bearer {BEARER} --allow-writes --sequence 'write; fly'", "unknown step 'fly'"),
    ],
)
def test_what_is_no_finding_about_the_server_exits_1(flags, message):
    with flawed_server() as url:
        done = cli("conform", url, *shlex.split(flags))
    assert (done.returncode, message in done.stderr, done.stdout) == (1, True, "")


def test_a_server_that_is_not_there():
    done = cli("conform", f"http://127.0.0.1:{free_port()}", "--allow-writes")
    assert (done.returncode, "Start the server" in done.stderr) == (1, True)
