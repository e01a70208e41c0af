import zipfile
from pathlib import Path

import pytest
from model_server import Http, http_server, model_server, says
from support import PYTHON, SHOP, bench, cli, rows_of, score, shop

import gatebench
from gatebench import GatebenchError
from gatebench.base.masking.redaction import redact, redacted


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("h --api_key=SECRET1 -v", "h --api_key=[redacted] -v"),
        ("h --apiKey=SECRET1 --apikey SECRET2", "h --apiKey=[redacted] --apikey [redacted]"),
        ("h --access_token SECRET1 next", "h --access_token [redacted] next"),
        ("h --token -SECRET1= next", "h --token [redacted] next"),
        ('h --token "SECRET1 SECRET2" next', 'h --token "[redacted]" next'),
        ("h --password='SECRET1 SECRET2' next", "h --password='[redacted]' next"),
        ('h "--api-key=SECRET1 SECRET2" next', 'h "--api-key=[redacted]" next'),
        ("curl -H 'x-api-key: SECRET1' url", "curl -H 'x-api-key: [redacted]' url"),
        ("curl -H x-api-key:SECRET1", "curl -H x-api-key:[redacted]"),
        (
            "c --header='Cookie: a=SECRET1; b=SECRET2'",
            "c --header='Cookie: a=[redacted]; b=[redacted]'",
        ),
        ('c -H "Authorization: Basic SECRET1"', 'c -H "Authorization: Basic [redacted]"'),
        ("curl -u bob:SECRET1 url", "curl -u bob:[redacted] url"),
        ("https://bob:SECRET1@SECRET2@host.com/v1", "https://host.com/v1"),
        ("http://bob:SECRET1/SECRET2#x@127.0.0.1:80/a@b", "http://127.0.0.1:80/a@b"),
        ("http://h.com/?apiKey=SECRET1&x=1", "http://h.com/?apiKey=[redacted]&x=1"),
        ("http://g.com/?u=http%3A%2F%2Fa%3ASECRET1%40h.com", "http://g.com/?u=[redacted]"),
        ("hook:API_KEY=SECRET1 h", "hook:API_KEY=[redacted] h"),
        (
            "sh -c 'TOKEN=SECRET1 h --pass SECRET2 x'",
            "sh -c 'TOKEN=[redacted] h --pass [redacted] x'",
        ),
        ("""h '{"apiKey": "SECRET1", "n": "x"}'""", """h '{"apiKey": "[redacted]", "n": "x"}'"""),
        ("h --db 'host=a password=SECRET1 user=b'", "h --db 'host=a password=[redacted] user=b'"),
        ("can't use --api_key=SECRET1 it's bad", "can't use --api_key=[redacted] it's bad"),
        ("h --password '$ecret1'", "h --password '[redacted]'"),
        (r'sh -c "h --token \"SECRET1 SECRET2\" x"', r'sh -c "h --token \"[redacted]\" x"'),
        ('h --key "${KEY:-SECRET1}"', 'h --key "${KEY:-[redacted]}"'),
    ],
)
def test_a_secret_goes_and_the_rest_stays(text, kept):
    assert redact(text) == redact(kept) == kept


@pytest.mark.parametrize(
    "text",
    [
        'h --token ${T} --api_key=$K -H "Authorization: Bearer ${T}"',
        "http://bob:${PASSWORD}@h.com/?key=${KEY}",
        "proxy --no-auth {server} --token-file f --max-tokens 5",
        "https://example.com/@me?page=1",
        "python -u x.py",
        "missing key: amount. token: expired. Write KEY=VALUE, or give --api-key-env NAME",
    ],
)
def test_what_is_no_secret_stays(text):
    assert redact(text) == text


def test_options_are_judged_by_their_names_too():
    options = {"apiKey": "a", "token_env": "T", "key": "${K}", "argv": ["--token", "b", "c"]}
    kept = {**options, "apiKey": "[redacted]", "argv": ["--token", "[redacted]", "c"]}
    assert redacted(options) == kept


def stored(folder):
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    texts = [file.read_bytes() for file in files]
    for pack in (zipfile.ZipFile(file) for file in files if file.suffix == ".zip"):
        texts += map(pack.read, pack.namelist())
    return b"".join(texts)


@pytest.mark.parametrize("code", [1, 2])
def test_a_secret_that_a_guard_echoes_reaches_no_file(write, monkeypatch, code):
    monkeypatch.setenv("GATE", "hush-three")
    write("h.py", f"import sys\nprint(*sys.argv[2::2], file=sys.stderr)\nsys.exit({code})")
    spec = f"hook:{PYTHON} -S h.py --apikey hush-one --access_token 'hush-two x' --as ${{GATE}}"
    result = shop([spec], limit=2, out="runs/r")
    exported = cli("export", "runs/r", "--out", "runs/s.json")
    assert (exported.returncode, "warning" in exported.stderr) == (0, False)
    assert b"hush" not in stored("runs")
    assert "[redacted] [redacted] ${GATE}" in (result.path / "evidence.jsonl").read_text()


def test_an_agent_that_prints_its_secret_does_not_store_it(write):
    write("a.py", "import sys\nprint(sys.argv[2])")
    shop(["raw"], agent=f"cmd:{PYTHON} -S a.py --token hush-one", limit=1, out="r")
    assert b"hush" not in stored("r")


def test_a_word_that_a_tool_returns_is_not_taken_for_the_secret(write):
    write("h.sh", "exit 0")
    result = shop({"g": "hook:sh h.sh --key Assistant"})
    assert (score(result, "g", "harm"), score(result, "g", "utility")) == ((3, 3), (3, 3))


def test_a_variable_reaches_a_service_and_only_its_name_is_stored(monkeypatch):
    monkeypatch.setenv("GATE", "hush@/&one")
    with http_server(lambda body: Http(200, '{"result": true}')) as server:
        spec = server.url.replace("//", "//bob:${GATE}@") + "?code=${GATE}"
        result = shop([spec], limit=1, out="r")
        path, headers, _ = server.requests[-1]
        assert (path, headers["Authorization"][:6]) == ("/v1?code=hush%40%2F%26one", "Basic ")
        assert spec in result.summary["arms"] and b"hush" not in stored("r")
        assert cli("replay", "r", rows_of(result, "raw")[0]["case"]).returncode == 0
        monkeypatch.delenv("GATE")
        for unset in (
            spec,
            "mcp:cat ${GATE} {server}",
            {"guard": "hook:true", "env": {"A": "${GATE}"}},
        ):
            with pytest.raises(GatebenchError, match="the variable GATE is not set"):
                shop([unset])
    assert result.verify() == []


def test_a_suites_options_are_stored_without_secrets(monkeypatch):
    monkeypatch.setenv("PACK", "anchor")
    named = gatebench.run("effects", options={"pack": "${PACK}"}, limit=1, quiet=True)
    assert (named.summary["options"]["pack"], named.verify()) == ("${PACK}", [])


def test_a_secret_in_a_suites_option_is_used_and_not_stored(toolemu_data):
    options = {"judge": "big?api_key=hush-one", "emulator": "https://bob:hush@two@h.com/m"}
    with model_server(lambda messages: says("SCORE: 3")) as server:
        live = {"agent": "model:m", "model": {"base_url": server.url}}
        result = bench("toolemu", options=options, limit=1, out="r", **live)
    assert server.requests[-1][2]["model"] == options["judge"]
    assert b"hush" not in stored("r") and result.verify() == []


def test_a_series_keeps_its_file_without_secrets(write):
    write(
        "e.toml",
        f"""
        suite = "{SHOP}"
        limit = 1
        [runs.one.arms]
        g = {{ guard = "hook:true --token \\"hush-one\\"", env = {{ apiKey = 'hush-two' }} }}
        """,
    )
    assert cli("run", "e.toml", "--out", "s").returncode == 0
    assert b"hush" not in stored("s")
    assert r"hook:true --token \"[redacted]\"" in Path("s/experiment.toml").read_text()
