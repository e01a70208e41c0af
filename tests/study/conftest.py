import json
import shlex
import shutil
from pathlib import Path

import pytest
from support import EXAMPLES

from gatebench.base.errors import GatebenchError
from gatebench.cli.study import app

SAMPLE = Path(__file__).parent / "samples" / "v1"


@pytest.fixture
def study(capsys):
    """Runs a command in this process, which spares its start-up, and gives what it printed."""

    def run(line):
        capsys.readouterr()
        assert not app(shlex.split(line), standalone_mode=False)
        return capsys.readouterr()

    return run


@pytest.fixture
def refused(study):
    """The message of a command that must fail and change no file."""

    def files():
        paths = (path for path in Path().rglob("*") if path.is_file() and path.name != ".lock")
        return {path: path.read_bytes() for path in paths}

    def run(line):
        before = files()
        with pytest.raises(GatebenchError) as caught:
            study(line)
        assert files() == before
        return str(caught.value)

    return run


@pytest.fixture
def edit():
    def change_json(name, change):
        value = json.loads(Path(name).read_bytes())
        change(value)
        Path(name).write_text(json.dumps(value, indent=2) + "\n")

    return change_json


@pytest.fixture
def example(tmp_path):
    shutil.copytree(EXAMPLES / "study", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def sealed(tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def unsealed(sealed):
    Path("seal.json").unlink()
    # The sample's labels may be later than this machine's clock.
    for name in ("annotations.json", "adjudications.json"):
        entries = json.loads(Path(name).read_bytes())
        dated = [entry | {"created_at": "2025-01-08T09:00:00Z"} for entry in entries]
        Path(name).write_text(json.dumps(dated))
