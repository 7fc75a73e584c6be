"""A user's oracle in place of a block of an imported model, and the report on decompositions."""

import json

import numpy as np
import pytest
from helpers import Listed, compiled_listed, subsets
from typer.testing import CliRunner

import lagrange_da as ld
from lagrange_da.cli.main import app

TEXT = """Maximize
 profit: 6 a1 + 5 a2 + 4 a3 + 3 b1 + 7 b2 + 2 b3 + 10
Subject To
 once[1]: a1 + b1 <= 1
 once[2]: a2 + b2 <= 1
 once[3]: a3 + b3 <= 1
 room[a]: 4 a1 + 3 a2 + 3 a3 <= 6
 time[a]: 2 a1 + 5 a2 + 4 a3 <= 8
 room[b]: 2 b1 + 4 b2 + 3 b3 <= 6
Binaries
 a1 a2 a3 b1 b2 b3
End
"""
POINTS, A = np.vstack([np.zeros(3), np.eye(3)]), ["a1", "a2", "a3"]


@pytest.fixture
def file(tmp_path):
    (tmp_path / "plan.lp").write_text(TEXT)
    return tmp_path / "plan.lp"


@pytest.mark.parametrize("make", [Listed, compiled_listed])
def test_an_own_oracle_takes_the_place_of_highs(make, file):
    assert "1 x decision diagram" in str(ld.Model.read(file, relax="once*").notes)
    model = ld.Model.read(file, relax="once*", oracles=[(make(POINTS), A)])
    assert model.kinds == {"own oracle": 1, "knapsack": 1}
    result = ld.solve(model)
    assert (result.status, result.solution) == ("optimal", {"a3": 1, "b1": 1, "b2": 1})


@pytest.mark.parametrize(
    ("points", "names", "error", "cause"),
    [
        (subsets(3), A, ld.OracleError, "breaks its block's rows"),
        (POINTS[:1], A, ld.OracleError, "missed a better solution"),
        (POINTS[:, :2], A[:2], ld.InputError, "lacks a3, which is in its block by row room"),
        (POINTS, A[:2], ld.InputError, "has 3 variables, but 2 are listed"),
        (POINTS, ["a1", "a2", "a2"], ld.InputError, "twice"),
        (POINTS, ["a1", "a2", "a4"], ld.InputError, "no variable 'a4'"),
        (POINTS, 7, ld.InputError, "list of pairs"),
    ],
)
def test_an_oracle_that_is_not_the_blocks_is_refused(points, names, error, cause, file):
    with pytest.raises(error, match=cause):
        ld.Model.read(file, relax="once*", oracles=[(Listed(points), names)])


def test_a_whole_oracle_for_continuous_variables_is_refused(tmp_path):
    (tmp_path / "m.lp").write_text("Maximize\n 2 a + b\nst\n p: a + b = 1\n q: 2 a <= 1\nEnd\n")
    with pytest.raises(ld.InputError, match="keeps a whole, but it is continuous"):
        ld.Model.read(tmp_path / "m.lp", relax="q", oracles=[(ld.Box(2, exactly=1), ["a", "b"])])


def test_an_oracle_need_not_know_the_bounds_that_relaxed_rows_imply(tmp_path):
    class Corners:
        size = 2

        def minimize(self, costs):
            return 5.0 * np.eye(2)[costs.argmin()]

    (tmp_path / "m.lp").write_text("Maximize\n 2 a + b\nst\n p: a + b = 5\n q: a + c <= 2\nEnd\n")
    model = ld.Model.read(tmp_path / "m.lp", relax="q", oracles=[(Corners(), ["a", "b"])])
    assert ld.solve(model, bound_only=True).root_bound == pytest.approx(7)


def test_an_oracle_gets_its_own_copy_of_a_linking_variable(tmp_path):
    rows = "p: a + s <= 1\n q: b - s <= 0"
    (tmp_path / "m.lp").write_text(f"Maximize\n 2 a + 4 b - s\nst\n {rows}\nbin\n a b s\nEnd\n")
    (tmp_path / "m.dec").write_text("NBLOCKS 2 BLOCK 1 p BLOCK 2 q LINKINGVARS s")
    oracles = [(ld.Gated(ld.Box(1)), ["s", "b"])]
    model = ld.Model.read(tmp_path / "m.lp", dec=tmp_path / "m.dec", oracles=oracles)
    assert ld.solve(model).solution == {"b": 1, "s": 1}


def test_decompositions_are_listed_with_their_bounds_beside_the_lps(file):
    table = ld.decompositions(file, seconds=30)
    best = table.iloc[0]
    assert (best.relax, best.rows, best.blocks) == (["once*"], 3, 2)
    assert table.bound.is_monotonic_increasing and len(table) > 1
    assert 24 - 1e-6 <= best.bound < best.lp_bound and "stronger" in table.attrs["advice"]
    for relax, bound in zip(table.relax, table.bound, strict=True):
        again = ld.solve(ld.Model.read(file, relax=relax), bound_only=True)
        assert again.root_bound == pytest.approx(bound, rel=1e-5)


def test_the_command_prints_the_report(file):
    run = CliRunner().invoke
    assert "1. relax once* (3 rows)" in run(app, ["inspect", str(file), "--count", "1"]).stdout
    file.write_text("Minimize\n x\nst\n x + y >= 1\nEnd\n")
    report = json.loads(run(app, ["inspect", str(file), "--json"]).stdout)
    assert report["decompositions"] == [] and "use a MIP solver" in report["advice"]
