"""Linking variables, from a .dec file and from detection, against HiGHS on the whole."""

from dataclasses import replace

import highspy
import numpy as np
import pytest

import lagrange_da as ld
from lagrange_da.mip.decomposed import LINKING
from lagrange_da.search import scheduler

SITES, CLIENTS, SCENARIOS = 3, 4, 5
OPEN = [f"open{j}" for j in range(SITES)]


def two_stage(seed, folder, continuous=False):
    """Open sites now, and serve each scenario's clients later. The files, and the optimum."""
    rng, highs = np.random.default_rng(seed), highspy.Highs()
    highs.silent()
    add = highs.addVariable if continuous else highs.addIntegral
    sites = [add(0, 1, float(rng.integers(10, 40)), name=name) for name in OPEN]
    highs.addConstr(sum(sites) <= 2, "budget")
    dec = [f"NBLOCKS {SCENARIOS}", "LINKINGVARS", *OPEN, "MASTERCONSS budget"]
    for s in range(SCENARIOS):
        gain, load = rng.integers(1, 12, (2, CLIENTS, SITES)).tolist()
        serve = [
            [highs.addBinary(-gain[i][j], name=f"serve{s}_{i}_{j}") for j in range(SITES)]
            for i in range(CLIENTS)
        ]
        rows = {f"once{s}_{i}": sum(serve[i]) <= 1 for i in range(CLIENTS)}
        for j, site in enumerate(sites):
            used = sum(load[i][j] * serve[i][j] for i in range(CLIENTS))
            rows[f"room{s}_{j}"] = used - 14 * site <= 0
        for name, row in rows.items():
            highs.addConstr(row, name)
        dec += [f"BLOCK {s + 1}", *rows]
    highs.writeModel(str(folder / "a.mps"))
    (folder / "a.dec").write_text("\n".join(dec))
    highs.run()
    return folder / "a.mps", folder / "a.dec", highs.getObjectiveValue()


@pytest.mark.parametrize("with_dec", [False, True])
@pytest.mark.parametrize("seed, continuous", [(0, False), (1, False), (2, True)])
def test_a_two_stage_program_ends_at_the_optimum(seed, continuous, with_dec, tmp_path):
    path, dec, best = two_stage(seed, tmp_path, continuous)
    model = ld.Model.read(path, dec=dec if with_dec else None)
    assert [model.mip.names[j] for j in np.flatnonzero(model.column_block == LINKING)] == OPEN
    assert len(model.blocks) == SCENARIOS and model.as_read
    assert len(model.mip.cost) == SITES * (1 + CLIENTS * SCENARIOS)
    result = ld.solve(model)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, abs=1e-4))
    assert result.solution.keys() <= set(model.mip.names)
    assert model.decode(model.encode(result.solution)) == pytest.approx(result.solution)
    assert len(result.multipliers["copies"]) == SITES * (SCENARIOS - 1)
    assert ld.verify(model, result).ok


@pytest.mark.parametrize("with_dec", [False, True])
@pytest.mark.parametrize("search", ["consensus", "scenarios"])
def test_trying_one_blocks_values_on_all_finds_the_first_solution(
    search, with_dec, tmp_path, monkeypatch
):
    monkeypatch.setattr(scheduler, "SETTINGS", replace(scheduler.SETTINGS, warm_up=1))
    path, dec, best = two_stage(2, tmp_path)
    model = ld.Model.read(path, dec=dec if with_dec else None)
    if search == "consensus":
        model.searches = lambda: [search]
    result = ld.solve(model, max_rounds=6, threads=1)
    assert result.searches.set_index("search").solutions[search] > 0
    assert model.check(result.solution) == result.objective >= best - 1e-6


@pytest.fixture
def shared_gate(tmp_path):
    (tmp_path / "a.lp").write_text("""Maximize
 gain: 6 a1 + 5 a2 + 3 b1 + 7 b2 - 4 open
Subject To
 most: a1 + a2 + b1 + b2 <= 2
 rooma: 4 a1 + 3 a2 - 6 open <= 0
 roomb: 2 b1 + 4 b2 - 5 open <= 0
Binaries
 a1 a2 b1 b2 open
End
""")
    dec = "NBLOCKS 2 BLOCK 1 rooma BLOCK 2 roomb MASTERCONSS most LINKINGVARS open"
    (tmp_path / "a.dec").write_text(dec)
    return ld.Model.read(tmp_path / "a.lp", dec=tmp_path / "a.dec")


def test_a_linking_variable_is_paid_for_and_reported_once(shared_gate, tmp_path):
    result = ld.solve(shared_gate)
    assert (result.status, result.objective) == ("optimal", 9)
    assert result.solution == {"a1": 1, "b2": 1, "open": 1}
    assert list(shared_gate.relaxed_rows["copies"][0].keys) == ["open (copy 2)"]
    figure = ld.plot_structure(shared_gate)
    assert figure.axes[0].get_title() == "2 blocks; 1 of 3 rows relaxed; 1 linking variable"


def test_a_row_added_beside_the_copies_holds(shared_gate):
    shared_gate.relax(sum(block.sum() for block in shared_gate.blocks) <= 3, "few")
    assert not shared_gate.as_read
    assert ld.solve(shared_gate).solution == {"b2": 1, "open": 1}
    with pytest.raises(ld.InputError, match="row few is broken"):
        shared_gate.check({"a1": 1, "b2": 1, "open": 1})
