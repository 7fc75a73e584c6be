"""One small model in each writer's dialect, and what must be refused."""

import contextlib
import csv
import gzip
import re

import numpy as np
import pytest
from helpers import DATA, needs_data

from lagrange_da import InputError
from lagrange_da.formats.dec import read_dec
from lagrange_da.formats.mip import read_mip
from lagrange_da.mip.imported import matching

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
PULP_3 = "*SENSE:Maximize\n" + re.sub(r" (\d) c", r" \1.000000000000e+00 c", MPS)
PULP_4 = PULP_3.replace("e+00", "e0").replace("x o ", "x o -").replace("y o ", "y o -")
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
    "pulp_3.mps": PULP_3,
    "pulp_4.mps": PULP_4.replace("o -7", "o 7"),
    "pulp_4_objsense.mps": PULP_3.replace("e+00", "e0").replace(
        "*SENSE:Maximize", "OBJSENSE\n MAX"
    ),
    "pulp_objsense.mps": "OBJSENSE\n MAX\n" + MPS,
    "pyomo.mps": MAX.replace(" L c", " L c\n E c_e_ONE_VAR_CONSTANT").replace(
        "RHS\n R c 4 o -7",
        " ONE_VAR_CONSTANT o 7 c_e_ONE_VAR_CONSTANT 1\nRHS\n R c 4 c_e_ONE_VAR_CONSTANT 1",
    ),
    "packed.mps.gz": MAX,
    "compact.lp": "max o:2x+3y+7\nst\nc:x+2y<=4;\nbin y\ngen x\nend",
    "one_line.lp": "maximize 2 x + 3 y + 7 subject to c : x + y + y =< 4 bin y gen x end",
    "indented.lp": "".join("  " + line for line in LP.splitlines(True)),
    "empty_sections.lp": LP.replace("+ 7", "+ 7 + [ ] / 2").replace("End", "semi\nsos\nEnd"),
    "glpk.lp": LP.replace(" + 7", "\n\\* constant term = 7 *\\"),
    "lazy.lp": LP.replace("Subject To", "Subject To\nLazy Constraints 3"),
    "edited.lp": "\\ LP format - for model browsing.\n" + LP.replace("x + 2 y <= 4", "x+2y<=4"),
    "glpk.mps": "* Problem:\n* Class: MIP\n* Rows: 1\n" + MAX.replace("-7", "7"),
    "lazy.mps": MAX.replace(" L c", "LAZYCONS 2\n L c"),
    "remarks.mps": MAX.replace(" L c", " L c $ one row").replace("o 3 c", "o 3 $ c 9\n y c"),
    "objname.mps": MAX.replace("ROWS", "OBJNAME\n o\nROWS\n N p").replace("c 1", "c 1\n x p 9"),
    "huge.mps": MAX.replace("LO B x 0", "LI B x 0\n UI B x 10E20"),
    "no_sets.mps": MAX.replace(" R c", " c").replace(" B ", " ").replace("BV y", "BV y 1"),
    "flush.mps": MAX.replace("\n ", "\n").replace("o 2", "o\t0.2D1"),
    "indented.mps": "".join("  " + line for line in MAX.splitlines(True)),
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
        (LP, "<= 4", "<= 4 + y\n - x <= 1", "line 4: expected the row to end"),
        (LP, "x + 2 y", "x + 2 oat-milk", "line 4: 'oat-milk' may be one name or a difference"),
        (LP, "General\n x\nEnd", "End\nGeneral\n x", "line 8: expected nothing after End"),
        (LP, "x + 2 y", "2 (x + y)", "parentheses"),
        (LP, "x + 2 y", "x 2 y", "line 4: expected <="),
        (LP, "Maximize", "Maximize multi-objectives", "multiple objectives"),
        (LP, "End", "General Constraints\n g: x = MAX ( y , 1 )\nEnd", "general constraints"),
        (LP, "Binary", "Bounds\n x <= -1\nBinary", "negative upper bound"),
        (LP, "Binary", "Bounds\n x >= inf\nBinary", "'x' cannot lie between inf"),
        (MPS, " N o", " N o 2 1 0 0", "multiple objectives"),
        (MPS, "ROWS", "OBJNAME c\nROWS", "no row of kind N"),
        (MPS, "c 2\n", "c 2\n y c 1\n", "'y' is given twice in row 'c'"),
        (MPS, "o -7", "c 5", "line 11: row 'c' has two values"),
        (MPS, "LO B x 0", "LO B x 0\n LO B x 1", "two bounds"),
        (MPS, "o 3", "o nan", "not a number"),
        (MPS, "ENDATA", "ENDATA\nNAME m\nQMATRIX\n x x 1\nENDATA", "quadratic"),
        (LP, "+ 7", "+ [ x ^ 2 ] / 2", "line 2: quadratic"),
        (LP, "<= 4", "+ [ x * y ] <= 4", "line 4: quadratic"),
        (LP, "c:", "c: y = 1 ->", "indicator"),
        (LP, "End", "SOS\n s: S1 :: x:1 y:2\nEnd", "SOS"),
        (LP, "General", "Bounds\n x <= 5\nSemi-continuous", "'x': semi-continuous"),
        (LP, "2 y", "1e-10 y", "'y' has the coefficient 1e-10 in row 'c'"),
        (LP, "x + 2 y <= 4", "1e-14 x + 2e-14 y <= 4e-14", "1e-14"),
        (LP, "x + 2 y <= 4", "1e-17 x <= 0", "1e-17"),
        (LP, "x + 2 y <= 4", "1e-13 x + 2 y <= 4", "1e-13"),
        (LP, "x + 2 y <= 4", "1e-10 x + y <= 400\nBounds\n x <= 1e12", "1e-10"),
        (LP, "x + 2 y <= 4", "1e-16 x + y <= 4\nBounds\n x <= 1e18", "1e-16"),
        (LP, "x + 2 y <= 4", "1e-15 x + y <= 4\n d: x - 1e14 y <= 0", "1e-15"),
        (PULP_3, "2.000000000000e+00", "2.000000000000e0", "PuLP 3.*PuLP 4.*with_objsense"),
        (PULP_3, "e+00", "e-11", "PuLP 3.*PuLP 4.*with_objsense"),
        (MPS, "c 4 o", "c 4\n S o", "line 12: RHS has a second set, 'S'"),
        (MPS, "BOUNDS", "RANGES\n A c 1\n B c 1\nBOUNDS", "RANGES has a second set"),
        (MPS, "BV B y", "BV C y", "BOUNDS has a second set, 'C'"),
        (MPS, "BV B y", "BV B z", "'z' is not defined in COLUMNS"),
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


@pytest.mark.parametrize(
    "residue", [0.3 - 0.1 - 0.2, float(np.cos(np.pi / 2)), 100.3 - 100.1 - 0.2]
)
@pytest.mark.parametrize("bound", ["z <= 1", "z <= 1e6", "z >= 0", "z free"])
def test_rounding_residue_is_zero(read, residue, bound):
    rows = f"c: 4 x {residue:+} z <= 6\n d: {residue} z <= 6\n e: 0 x >= {abs(residue)}"
    mip = read("a.lp", f"Max\n x {residue:+} z\nst\n {rows}\nBounds\n {bound}\nEnd")
    assert mip.matrix.nnz == 1 and mip.row_lower[2] == 0
    assert mip.cost[1] == (0 if np.isinf(mip.upper[1]) else residue)


@pytest.mark.parametrize(
    "bounds, meant",
    [
        ("x = 0.9999999", [1, 1]),
        ("2.0000001 <= x <= 2.5", [2, 2.5]),
        ("x = 0.999", [0.999, 0.999]),
        ("0 <= x <= 0.9999999", [0, 0.9999999]),
        ("0 <= z <= -2.8e-17", [0, 0]),
        ("0 <= z <= -1e-3", [0, -1e-3]),
    ],
)
def test_bounds_that_only_rounding_empties(read, bounds, meant):
    mip = read("a.lp", LP.replace("+ 7", "+ z").replace("Binary", f"Bounds\n {bounds}\nBinary"))
    j = mip.names.index("z" if "z" in bounds else "x")
    assert [mip.lower[j], mip.upper[j]] == meant


def test_fixed_columns_allow_blanks_in_names_and_no_names(read):
    lines = [
        "ROWS",
        " N  COST",
        " E  ROOM  1",
        "COLUMNS",
        "    TYPE A    COST               -3.   ROOM  1             1.",
        "    TYPE B    COST               -2.",
        "              ROOM  1             5.",
        "RHS",
        "              ROOM  1           10.5",
        "RANGES",
        "    MY SET    ROOM  1            -2.",
        "BOUNDS",
        " UP           TYPE A              4.",
        " BV           TYPE B",
        "ENDATA",
    ]
    mip = read("a.mps", "\n".join(lines))
    assert (mip.names, mip.row_names) == (["TYPE A", "TYPE B"], ["ROOM  1"])
    assert (mip.upper.tolist(), mip.integer.tolist()) == ([4, 1], [False, True])
    assert (mip.matrix.toarray().tolist(), *mip.row_lower, *mip.row_upper) == ([[1, 5]], 8.5, 10.5)


@pytest.mark.parametrize(
    "name", ["buy-oats", "2nd", "go[(1,2),[3,-4]]", "0,1", "x[New York]", "end", "bin", "St", "inf"]
)
@pytest.mark.parametrize("signed", [False, True])
def test_awkward_names_in_an_lp_file(read, name, signed):
    head = "\\ LP format - for model browsing.\n" * signed
    lists = "" if signed else f"Bounds\n {name} >= 0\n"
    mip = read("a.lp", f"{head}Minimize\n {name} - y\nSubject To\n 2 y - {name} <= 1\n{lists}End")
    assert (mip.names, mip.cost.tolist()) == ([name, "y"], [1, -1])
    assert mip.matrix.toarray().tolist() == [[-1, 2]]


def test_a_sign_is_part_of_a_name_in_gurobis_file_unless_the_rest_is_a_variable(read):
    head = "\\ LP format - for model browsing.\n"
    mip = read("a.lp", head + "Minimize\n x + -a\nSubject To\n c: -x - -a >= 1\nEnd")
    assert (mip.names, mip.matrix.toarray().tolist()) == (["x", "-a"], [[-1, -1]])


def test_rows_with_two_limits_no_variables_or_one_name(read):
    rows = "c: -1 <= x-y <= 2\n c: 3 >= x + y\n 0 >= -1\n d: <= 5"
    mip = read("a.lp", f"Min\n x + y\nst\n {rows}\nEnd")
    assert mip.row_names == ["c#0", "c#1", "R2", "d"]
    assert mip.matrix.toarray().tolist() == [[1, -1], [1, 1], [0, 0], [0, 0]]
    assert mip.row_lower.tolist() == [-1, -np.inf, -1, -np.inf]
    assert mip.row_upper.tolist() == [2, 3, np.inf, 5]
    assert matching("c", mip.row_names).tolist() == [True, True, False, False]


@pytest.mark.parametrize("name, text", [("a.lp", LP), ("a.mps", MAX)], ids=["lp", "mps"])
def test_latin_1_names(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.replace(" y", " crème").encode("latin-1"))
    assert read_mip(tmp_path / name).names == ["x", "crème"]


def test_a_damaged_file_is_read_or_refused_and_a_short_one_is_refused(read, rng):
    words = [
        *(LP + MAX).split(),
        *"\n\n\n[]$*:\\^(;",
        "->",
        "1e999",
        "nan",
        "inf",
        "RANGES",
        "free",
    ]
    for name, text in DIALECTS.items():
        for size in rng.integers(0, len(text.rstrip()), 5):
            with pytest.raises(InputError):
                read(name, text[:size])
        for _ in range(25):
            parts = re.split(r"(\s)", text)
            for k in rng.integers(0, len(parts), rng.integers(1, 4)):
                parts[k] = rng.choice(["", rng.choice(words), f"{parts[k]} {rng.choice(words)}"])
            with contextlib.suppress(InputError):
                mip = read(name, "".join(parts))
                assert mip.matrix.shape == (len(set(mip.row_names)), len(set(mip.names)))
                assert np.isfinite(mip.cost).all() and not np.isnan(mip.row_upper).any()


@pytest.mark.parametrize("name", ["none.lp", "none.mps.gz", "none.txt"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_mip(tmp_path / name)


@pytest.fixture
def dec(read, tmp_path):
    mip = read("a.lp", "Min\n x + y\nst\n a: x <= 1\n b: y <= 1\n both: x + y >= 1\nEnd")

    def dec(text):
        (tmp_path / "a.dec.gz").write_bytes(gzip.compress(text.encode()))
        return read_dec(tmp_path / "a.dec.gz", mip).relaxed.tolist()

    return dec


@pytest.mark.parametrize(
    "end", ["", "MASTERCONSS\nboth", "BLOCKCONS 3 MASTERVAR STATICVARS x LINKINGVAR"]
)
def test_rows_in_no_block_are_linking(dec, end):
    assert dec(f"\\ note\npresolved 1 NBLOCKS\n3 Block 1 a\nBLOCK 2\nb {end}") == [0, 0, 1]


@pytest.mark.parametrize("word", ["LINKINGVARS", "linkingvar"])
def test_blocks_may_share_a_linking_variable(dec, word):
    assert dec(f"NBLOCKS 2 {word} x BLOCK 1 a BLOCK 2 both") == [0, 1, 0]


@pytest.mark.parametrize(
    "text, message",
    [
        ("NBLOCKS 1\nBLOCK 1\nzz", "line 3: there is no row 'zz'"),
        ("NBLOCKS 2 BLOCK 1 a BLOCK 2 a", "row 'a' is listed twice"),
        ("NBLOCKS 2 BLOCK 1 a BLOCK 2 both", "variable 'x' is in two blocks.*LINKINGVARS"),
        ("NBLOCKS 2 BLOCK 1 a BLOCK 2 both LINKINGVARS y", "variable 'x' is in two blocks"),
        ("NBLOCKS 1 BLOCK 1 a BLOCK 2 b", "promises 1 blocks"),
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
            assert 0 < read_dec(path.with_suffix(".dec"), mip).relaxed.mean() < 1
