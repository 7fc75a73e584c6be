import numpy as np
import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.core.arrays import floats, indices, table, whole_number
from lagrange_da.core.errors import InputError, unknown


def test_floats_are_a_contiguous_copy():
    given = np.arange(6.0).reshape(2, 3)
    assert not np.shares_memory(floats(given, "a"), given)
    assert floats(given.T, "a").flags.c_contiguous
    assert floats(2, "a", (2,)).tolist() == [2, 2]


def test_numbers_in_other_forms_are_read():
    for given in (np.ma.array([1, 10**18]), pd.Series([1, 10**18], dtype="Int64"), ["1", "1e18"]):
        assert floats(given, "a").tolist() == [1, 10**18]


@pytest.mark.parametrize(
    "check, message",
    [
        (lambda: floats([[1, 2], [np.nan, 3]], "a", infinite=True), r"a\[1, 0\] is nan"),
        (lambda: floats(np.inf, "a"), "a is inf"),
        (lambda: floats([1e21], "a", infinite=True), "within"),
        (lambda: floats([10**400], "a"), "array of numbers"),
        (lambda: floats([[1], [1, 2]], "a"), "array of numbers"),
        (lambda: floats([1], "a", (2,)), r"\(1,\), but \(2,\)"),
        (lambda: floats(pd.Series(pd.to_timedelta([1, None], unit="s")), "a"), "durations"),
        (lambda: floats([1.5, np.timedelta64(1, "s")], "a"), "durations"),
        (lambda: floats(np.array(["2020-01-01"], "M8[D]"), "a"), "dates"),
        (lambda: floats([1, pd.NaT], "a"), "array of numbers"),
        (lambda: floats(pd.Series([1, pd.NA], dtype="Int64"), "a"), "nan|array of numbers"),
        (lambda: floats([1, None], "a"), r"a\[1\] is nan"),
        (lambda: floats([np.ma.masked_equal([1, 2], 2)], "a"), "masked"),
        (lambda: floats(np.array([1j]), "a"), "complex"),
        (lambda: floats(["1,5"], "a"), "array of numbers"),
        (lambda: floats(2**53 + 1, "a"), "cannot hold exactly"),
        (lambda: floats([0.5, 2**53 + 1], "a"), "cannot hold exactly"),
        (lambda: floats(pd.DataFrame({"p": [0.5], "q": [2**53 + 1]}), "a"), "cannot hold exactly"),
        (lambda: floats(range(10**10), "a"), "limit of"),
        (lambda: ld.Knapsack(np.broadcast_to(1, 10**10), 5), "limit of 20,000,000"),
        (lambda: ld.LotSizing(np.broadcast_to(1.0, 10**10)), "limit of"),
        (lambda: indices([True, False], "a"), "boolean mask"),
        (lambda: indices(pd.Series([True], dtype="boolean"), "a"), "boolean mask"),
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
