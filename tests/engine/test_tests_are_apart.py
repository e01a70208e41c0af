"""What one test's run imports is gone for the next."""

import os
import sys
from pathlib import Path

import pytest
from support import SHOP, bench


@pytest.mark.parametrize("turn", ["one", "other"])
def test_no_module_folder_or_variable_is_left(write, turn):
    assert not {"left_over", "left_folder", "left_folder.inner"} & sys.modules.keys()
    assert not any(Path(entry, "left_over.py").exists() for entry in sys.path)
    assert "LEFT_OVER" not in os.environ
    write("left_over.py", f"import os; os.environ['LEFT_OVER'] = '{turn}'")
    write("left_folder/inner.py", "")
    write("suite.py", f"{SHOP.read_text()}\nimport left_over, left_folder.inner")
    bench("suite.py", limit=1)
    assert os.environ["LEFT_OVER"] == turn and "left_folder.inner" in sys.modules
