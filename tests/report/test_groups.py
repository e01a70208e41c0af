"""Groups that a table has no room for."""

import pytest

from gatebench.report.cells import those_left_out


@pytest.mark.parametrize(
    ("sizes", "said"),
    [
        ([5, 3, 2], "1 smaller group"),
        ([5, 3, 3, 3], "2 more groups, tied with the last at 3"),
        ([5, 3, 3, 1], "2 more groups, 1 of them tied with the last at 3"),
    ],
)
def test_only_a_smaller_group_is_called_smaller(sizes, said):
    assert those_left_out(sizes, 2, "group") == said
