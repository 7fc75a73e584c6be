import numpy as np
import pytest

from lagrange_da.core.arrays import floats, indices, table, whole_number
from lagrange_da.core.errors import InputError, unknown


def test_floats_are_a_contiguous_copy():
    given = np.arange(6.0).reshape(2, 3)
    assert not np.shares_memory(floats(given, "a"), given)
    assert floats(given.T, "a").flags.c_contiguous
    assert floats(2, "a", (2,)).tolist() == [2, 2]


@pytest.mark.parametrize(
    "check, message",
    [
        (lambda: floats([[1, 2], [np.nan, 3]], "a", infinite=True), r"a\[1, 0\] is nan"),
        (lambda: floats(np.inf, "a"), "a is inf"),
        (lambda: floats([1e21], "a", infinite=True), "within"),
        (lambda: floats([10**400], "a"), "array of numbers"),
        (lambda: floats([[1], [1, 2]], "a"), "array of numbers"),
        (lambda: floats([1], "a", (2,)), r"\(1,\), but \(2,\)"),
        (lambda: table([1], "a", "rows, columns"), "rows, columns"),
        (lambda: indices([0, 3], "a", 3), r"a\[1\] is 3.*from 0 to 2"),
        (lambda: indices([0.5], "a"), "whole number"),
        (lambda: whole_number(np.nan, "a"), "whole number"),
        (lambda: whole_number("3", "a"), "whole number"),
    ],
)
def test_bad_input_says_what_and_where(check, message):
    with pytest.raises(InputError, match=message):
        check()


def test_an_unknown_name_suggests_the_nearest():
    assert "Did you mean 'demand'?" in str(unknown("row", "demnad", ["supply", "demand"]))
