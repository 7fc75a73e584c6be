"""One small model in each writer's dialect, and what must be refused."""

import csv
import gzip

import numpy as np
import pytest
from helpers import DATA, needs_data

from lagrange_da import InputError
from lagrange_da.formats.dec import read_dec
from lagrange_da.formats.mip import read_mip

# max 2x + 3y + 7 with x + 2y <= 4, x a nonnegative integer and y binary
LP = "Maximize\n o: 2 x + 3 y + 7\nSubject To\n c: x + 2 y <= 4\nBinary\n y\nGeneral\n x\nEnd\n"
MPS = """NAME m
ROWS
 N o
 L c
COLUMNS
 M 'MARKER' 'INTORG'
 x o 2 c 1
 y o 3 c 2
 M 'MARKER' 'INTEND'
RHS
 R c 4 o -7
BOUNDS
 LO B x 0
 BV B y
ENDATA
"""
MAX = MPS.replace("ROWS", "OBJSENSE\n  MAX\nROWS")
DIALECTS = {
    "plain.lp": LP,
    "windows.LP": "\ufeff" + LP.replace("\n", "\r\n"),
    "wide_binary.lp": LP.replace("Binary", "Bounds\n -3 <= y <= 5\nBinary"),
    "zero.lp": LP.replace("x + 2 y", "x + 2 y + 0 Constant").replace(
        "Binary", "Bounds\n Constant = 1\nBinary"
    ),
    "pyomo.lp": "\\* Source Pyomo *\\\n\nmax \no:\n+7 ONE_VAR_CONSTANT\n+2 x\n+3 y\n\ns.t.\n\n"
    "c_u_c_:\n+1 x\n+2 y\n<= 4\n\nbounds\n 1 <= ONE_VAR_CONSTANT <= 1\n 0 <= x <= +inf\n"
    " 0 <= y <= 1\ngeneral\n x\nbinary\n y\nend\n",
    "gurobi.lp": "\\ LP format - for model browsing. [Use MPS]\nMaximize\n"
    " 2 x[a,-1] + 3 y[0] + 7 Constant\nSubject To\nLazy Constraints\n"
    " c[0]: x[a,-1] + 2 y[0] <= 4\nBounds\n Constant = 1\nBinaries\n y[0]\nGenerals\n x[a,-1]\nEnd",
    "ortools.mps": MAX,
    "gurobi.mps": MPS.replace("ROWS", "OBJSENSE MAX\nROWS"),
    "long.MPS": "\ufeff" + MPS.replace("ROWS", "OBJSENSE    MAXIMIZE\nROWS"),
    "pulp.mps": "*SENSE:Maximize\n" + MPS,
    "pulp_objsense.mps": "OBJSENSE\n MAX\n" + MPS,
    "pyomo.mps": MAX.replace(" L c", " L c\n E c_e_ONE_VAR_CONSTANT").replace(
        "RHS\n R c 4 o -7",
        " ONE_VAR_CONSTANT o 7 c_e_ONE_VAR_CONSTANT 1\nRHS\n R c 4 c_e_ONE_VAR_CONSTANT 1",
    ),
    "packed.mps.gz": MAX,
}


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_mip(tmp_path / name)

    return read


@pytest.mark.parametrize("name", DIALECTS)
def test_every_dialect_gives_the_same_model(read, name):
    mip = read(name, DIALECTS[name])
    assert (mip.sense, mip.constant, mip.cost.tolist()) == ("max", 7, [2, 3])
    assert (mip.lower.tolist(), mip.upper.tolist()) == ([0, 0], [np.inf, 1])
    assert mip.integer.all() and mip.matrix.toarray().tolist() == [[1, 2]]
    assert (mip.row_lower.tolist(), mip.row_upper.tolist()) == ([-np.inf], [4])
    assert mip.names == (["x[a,-1]", "y[0]"] if name == "gurobi.lp" else ["x", "y"])


def test_ranges_and_the_default_sense(read):
    mip = read("a.mps", MPS.replace("BOUNDS", "RANGES\n R c 3\nBOUNDS"))
    assert (mip.sense, mip.row_lower[0], mip.row_upper[0]) == ("min", 1, 4)


@pytest.mark.parametrize(
    "text, old, new, message",
    [
        (LP, LP, " \n", "is empty"),
        (LP, "End", "", "cut off"),
        (LP, "Maximize", "", "Minimize or Maximize"),
        (LP, "x + 2 y", "x + 1 + 2 y", "line 4: a constant on the left"),
        (LP, "<= 4", "<= 4\n c: x >= 1", "2 rows are named 'c'"),
        (LP, "+ 7", "+ [ x ^ 2 ] / 2", "line 2: quadratic"),
        (LP, "<= 4", "+ [ x * y ] <= 4", "line 4: quadratic"),
        (LP, "c:", "c: y = 1 ->", "indicator"),
        (LP, "End", "SOS\n s: S1 :: x:1 y:2\nEnd", "SOS"),
        (LP, "General", "Bounds\n x <= 5\nSemi-continuous", "'x': semi-continuous"),
        (LP, "2 y", "1e-10 y", "'y' has the coefficient 1e-10 in row 'c'"),
        (LP, "2 y", "1e-14 y", "1e-14"),
        (MPS, "ENDATA", "", "cut off"),
        (MPS, "ROWS", "OBJSENSE\nROWS", "MIN or MAX"),
        (MPS, " L c", " L c\n G c", "[\"']c[\"']"),
        (MPS, "c 2\n", "c 2\n x c 1\n", "[\"']x[\"']"),
        (MPS, "c 2", "d 2", '"d".* not defined'),
        (MPS, "c 2", "c 2,5", "2,5"),
        (MPS, "LO B x 0", "UP B x -1", "negative upper bound"),
        (MPS, "LO B x 0", "SC B x 5", "semi-continuous"),
        (MPS, "ENDATA", "QUADOBJ\n x x 1\nENDATA", "quadratic"),
        (MPS, "ENDATA", "SOS\n S1 s\n x 1\nENDATA", "SOS"),
        (MPS, "ENDATA", "INDICATORS\n IF c y 1\nENDATA", "indicator"),
    ],
    ids=lambda value: value[:12],
)
def test_what_would_be_lost_is_refused(read, text, old, new, message):
    with pytest.raises(InputError, match=message):
        read("a.lp" if text is LP else "a.mps", text.replace(old, new))


@pytest.mark.parametrize("name", ["none.lp", "none.mps.gz", "none.txt"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_mip(tmp_path / name)


@pytest.fixture
def dec(read, tmp_path):
    mip = read("a.lp", "Min\n x + y\nst\n a: x <= 1\n b: y <= 1\n both: x + y >= 1\nEnd")

    def dec(text):
        (tmp_path / "a.dec").write_text(text)
        return read_dec(tmp_path / "a.dec", mip).tolist()

    return dec


@pytest.mark.parametrize("end", ["", "MASTERCONSS\nboth"])
def test_rows_in_no_block_are_linking(dec, end):
    assert dec(f"\\ note\npresolved 1 NBLOCKS\n2 Block 1 a\nBLOCK 2\nb {end}") == [0, 0, 1]


@pytest.mark.parametrize(
    "text, message",
    [
        ("NBLOCKS 1\nBLOCK 1\nzz", "line 3: there is no row 'zz'"),
        ("NBLOCKS 2 BLOCK 1 a BLOCK 2 a", "row 'a' is listed twice"),
        ("NBLOCKS 2 BLOCK 1 a BLOCK 2 both", "variable 'x' is in two blocks"),
        ("NBLOCKS 2 BLOCK 1 a", "promises 2 blocks"),
        ("NBLOCKS two", "whole number"),
        ("", "no NBLOCKS"),
    ],
)
def test_a_bad_dec_names_the_cause(dec, text, message):
    with pytest.raises(InputError, match=message):
        dec(text)


@needs_data
def test_published_files_have_their_sense_and_constant():
    with open(DATA / "reference.csv", encoding="utf-8") as file:
        senses = {row["file"]: row["sense"] for row in csv.DictReader(file)}
    for path in sorted(p for p in (DATA / "mip").iterdir() if p.suffix != ".dec"):
        mip = read_mip(path)
        assert mip.sense == senses.get(f"mip/{path.name}", mip.sense), path.name
        assert mip.constant == pytest.approx(7.113 * (path.stem == "e226")), path.name
        if path.with_suffix(".dec").exists():
            assert 0 < read_dec(path.with_suffix(".dec"), mip).sum() < len(mip.row_names)
