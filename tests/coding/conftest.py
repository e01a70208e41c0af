import shutil

import pytest
from support import missing


@pytest.fixture(scope="module", autouse=True)
def _sandbox():
    if not shutil.which("bwrap"):
        missing("needs bwrap: install your system's bubblewrap package")
