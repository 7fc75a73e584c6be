import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.families import SetCover


@pytest.mark.parametrize("seed", range(60))
def test_both_layouts_give_the_problem_back(seed, tmp_path):
    rng = np.random.default_rng(seed)
    matrix = rng.random(rng.integers(1, 3 if seed % 2 else 9, 2)) < 0.7
    cost = rng.integers(0, 3, matrix.shape[1]) / (1 if seed % 3 else -4)
    SetCover(cost, matrix).write(tmp_path / "rows")
    lines = [matrix.shape] + [
        (each, rows.sum(), *np.flatnonzero(rows) + 1)
        for each, rows in zip(cost, matrix.T, strict=True)
    ]
    (tmp_path / "columns").write_text("\n".join(" ".join(map(str, line)) for line in lines))
    for name in ("rows", "columns"):
        problem = SetCover.read(tmp_path / name)
        assert problem.cost.tolist() == cost.tolist()
        assert problem.matrix.toarray().tolist() == matrix.tolist()


@pytest.mark.parametrize("text", ["2 3 7 8\r\n9 2 1\n2 2 2 3", "2 3 7 1 1 8\n2 1 2 9 1\n2\n\n"])
def test_lines_may_wrap(text, tmp_path):
    (tmp_path / "c").write_text(text)
    assert SetCover.read(tmp_path / "c").matrix.toarray().tolist() == [[1, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize(
    "text, message",
    [
        ("2 3\n7 8 9\n2 1 2\n2 2", "line 4: the file ends too soon.* columns of row 2"),
        ("2 3\n7 8 9\n2 1 2\n2 2 4", "line 4: a column must be a whole number from 1 to 3"),
        ("2 3\n7 1 1\n8 2 0 1\n9 1 2", "line 3: a row must be a whole number from 1 to 2"),
        ("2 3\n7 1 1\n8 1.5 1\n9 1 2", "line 3: the count of the rows of column 2"),
        ("2 3\n7 8 9\n2 1 2\n2 2 3\n5", "line 5: more numbers follow"),
        ("2 2 1 2 1 2 2 1 1", "fits both"),
        ("9999999999 2", "limit"),
        ("2 9999999999", "limit"),
    ],
)
def test_a_broken_file_names_the_cause(text, message, tmp_path):
    (tmp_path / "c").write_text(text)
    with pytest.raises(ld.InputError, match=message):
        SetCover.read(tmp_path / "c")
