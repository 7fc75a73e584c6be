import copy
import pickle

import numpy as np
import pytest

from lagrange_da.core.rows import RowGroup, RowValues

GROUPS = [RowGroup("one", 0, ()), RowGroup("grid", 1, (2, 2)), RowGroup("keyed", 5, (2,), (1, 0))]


def test_rows_are_found_by_name_key_and_position():
    values = pickle.loads(pickle.dumps(RowValues(np.arange(7), GROUPS)))
    assert values["one"] == 0
    assert values["grid"].tolist() == [[1, 2], [3, 4]]
    assert values["grid", 1, 0] == values[3] == 3
    assert values["keyed", 0] == 6
    assert type(2 * values) is np.ndarray


def test_a_number_is_a_position_unless_labels_are_numbers():
    values = RowValues([5, 6], [RowGroup("text", 0, (2,), ("a", "b"))])
    assert values["text", 1] == values["text", -1] == values["text", "b"] == 6
    with pytest.raises(KeyError, match="no key"):
        RowValues([5, 6], [RowGroup("years", 0, (2,), (2030, 2031))])["years", 1]


@pytest.mark.parametrize("duplicate", [RowValues.copy, copy.copy, copy.deepcopy])
def test_a_copy_keeps_its_names(duplicate):
    assert duplicate(RowValues(np.arange(7), GROUPS))["keyed", 0] == 6


@pytest.mark.parametrize("index, message", [("gird", "grid"), (("keyed", 2), "no key in keyed 2")])
def test_an_unknown_row_is_named(index, message):
    with pytest.raises(KeyError, match=message):
        RowValues(np.arange(7), GROUPS)[index]
