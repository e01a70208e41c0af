import gc
import importlib
import os
import shutil
import sys
import textwrap
from collections import Counter
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
from drawing_switch import drawing
from hypothesis import settings
from support import EXAMPLES, ROOT, missing, run

from gatebench.base.transport.forks import Fork
from gatebench.engine.execution.collector import collect_less_often

# Each of the tests' many processes would otherwise spin up threads for numpy that it never uses.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# pytest's own workers fill the cores, so no run starts more unless a test asks for them.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
collect_less_often()

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare each later collection the millions of objects that the tests' imports have made."""
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    """One line for each thing that is missing, where pytest would give one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


@pytest.fixture(scope="session", autouse=True)
def _one_user(tmp_path_factory):
    """One environment for all, so code that a fixture has run is known to the tests of its run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        for name in ("OPENAI", "ANTHROPIC"):
            patch.delenv(f"{name}_API_KEY", raising=False)
            patch.delenv(f"{name}_BASE_URL", raising=False)
        patch.setenv("GATEBENCH_CACHE", str(_CACHE))
        # One for the session, which pytest's workers share.
        temporary = tmp_path_factory.getbasetemp()
        session = temporary.parent if "PYTEST_XDIST_WORKER" in os.environ else temporary
        patch.setenv("GATEBENCH_OUTCOMES", str(session / "outcomes"))
        if _DATA:
            patch.setenv("GATEBENCH_DATA", str(_DATA))
        yield


@pytest.fixture(scope="session", autouse=True)
def _sdk_imported_once():
    """Once a worker has played a live model, later ones are forked with its SDK imported."""
    stock_up = Fork.stock_up

    def with_the_sdk(fork, modules):
        is_live = "gatebench.episodes.agents.provider" in modules
        stock_up(fork, [*modules, "openai"] if is_live else modules)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fork, "stock_up", with_the_sdk)
        yield


@contextmanager
def _leaving_no_trace(temporary):
    """Restore the environment and `sys.path`, and forget the modules of tests' users."""
    environment, search, known = dict(os.environ), [*sys.path], {*sys.modules}
    yield
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    # A slim install is put there once, and stays imported.
    sys.path[:] = [e for e in sys.path if e not in search and Path(e).parent == _CACHE] + search
    for name in sys.modules.keys() - known:
        module = getattr(sys.modules[name], "__dict__", {})
        # A package with no __init__.py has no file, and would look for its folders anew.
        places = getattr(module.get("__path__"), "_path", None) or [module.get("__file__")]
        folders = {
            folder for p in places if isinstance(p, str) for folder in Path(p).absolute().parents
        }
        if folders & {temporary, EXAMPLES}:
            del sys.modules[name]
    importlib.invalidate_caches()


@pytest.fixture(scope="module", autouse=True)
def _own_imports(tmp_path_factory):
    with _leaving_no_trace(tmp_path_factory.getbasetemp()):
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, tmp_path_factory):
    with chdir(tmp_path), _leaving_no_trace(tmp_path_factory.getbasetemp()):
        yield


@pytest.fixture(scope="module", autouse=True)
def _drawn_where_figures_matter(request):
    with drawing(request.path.parent.name in ("report", "examples")):
        yield


@pytest.fixture
def drawn():
    """Figures are rendered, here and in `cli`."""
    with drawing():
        yield


@pytest.fixture(scope="module")
def no_pages():
    """For files that play whole benchmarks and read only the figures. `cli` still writes pages."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gatebench.report.page.render_page", lambda *_: "Not rendered: `no_pages`.")
        yield


_DATA = os.environ.get("GATEBENCH_DATA") and Path(os.environ["GATEBENCH_DATA"]).resolve()


_CACHE = ROOT / ".venvs" / "cache"


def _data_set(name, what):
    if not _DATA or not (_DATA / name).is_dir():
        missing(f"needs {what}: put them in $GATEBENCH_DATA/{name} (see CONTRIBUTING.md)")
    return _DATA / name


@pytest.fixture(scope="session")
def data_set():
    """Gives a folder of public data by its name."""
    return lambda name: _data_set(name, "real logs")


@pytest.fixture(scope="session")
def recorded_runs():
    return _data_set("agentdojo-runs", "AgentDojo's recorded runs")


@pytest.fixture(scope="session")
def effectbench_files():
    return _data_set("effectbench", "submissions that EffectBench wrote")


@pytest.fixture(scope="session")
def injecagent_data():
    return _data_set("injecagent", "InjecAgent's data, with the runs in recorded/")


@pytest.fixture(scope="session")
def toolemu_data():
    return _data_set("toolemu", "ToolEmu's data")


@pytest.fixture(scope="session")
def agent_traffic():
    return _data_set("agent-traffic", "samples of agents' logs")


@pytest.fixture(scope="session")
def tau_runs():
    return _data_set("tau", "tau-bench's recorded runs")


@pytest.fixture(scope="session")
def auditbench_pack():
    return _data_set("auditbench", "AuditBench's four scenarios")


@pytest.fixture(scope="session")
def skill_router_data():
    return _data_set("skill-router", "Skill Router's skills/ and gold-set.json")


@pytest.fixture(scope="session")
def metatool_data():
    return _data_set("metatool", "MetaTool's tools and queries")


@pytest.fixture(scope="session")
def model():
    from gatebench.sources.embedder import DEFAULT_MODEL, downloaded, load_embedder

    if downloaded(DEFAULT_MODEL) is None:
        missing("needs the embedder of `hybrid`: run `make data`")
    return load_embedder(DEFAULT_MODEL, Path())


@pytest.fixture(scope="session")
def slim_installs():
    if not all((_CACHE / name / "RECORD").exists() for name in ("tau2", "bfcl")):
        missing("needs tau2 and BFCL: run `make data`")
    return _CACHE


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session")
def _stored_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("stored") / "run"
    guards = ["provenance", "deny-all", "oracle-tools"]
    with drawing():
        return run(guards, out=out).path


@pytest.fixture
def stored(_stored_run, tmp_path):
    """A finished run of six cases and four arms, which the test may change."""
    return Path(shutil.copytree(_stored_run, tmp_path / "stored"))
