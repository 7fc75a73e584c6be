"""Two-stage programs, from models and from SMPS."""

import itertools
import runpy

import numpy as np
import pyomo.environ as pyo
import pytest
from helpers import ROOT, subsets

import lagrange_da as ld

CORE = """NAME farm
ROWS
 N cost
 L budget
 G need
COLUMNS
 M 'MARKER' 'INTORG'
 a cost 3 budget 1
 a need 2
 b cost 4 budget 1
 b need 5
 buy cost 2 need 1
 M 'MARKER' 'INTEND'
RHS
 rhs budget 1 need 1
BOUNDS
 UP bounds a 1
 UP bounds b 1
 UP bounds buy 9
ENDATA
"""
TIME = "TIME farm\nPERIODS IP\n a budget FIRST\n buy need SECOND\nENDATA\n"
STOCH = """STOCH farm
SCENARIOS DISCRETE
 SC wet ROOT 0.25 SECOND
 rhs need 2
 SC dry 'ROOT' 0.75 SECOND
 rhs\tneed\t7
 b need 4
ENDATA
"""


def smps(folder, stoch=STOCH):
    for ending, text in {"cor": CORE, "tim": TIME, "sto": stoch}.items():
        (folder / f"farm.{ending}").write_text(text)
    return folder / "farm.cor"


def test_smps_is_the_extensive_form(tmp_path):
    textbook = runpy.run_path(str(ROOT / "benchmarks" / "textbook.py"))
    result = ld.solve(ld.Model.read(smps(tmp_path)))
    assert result.status == "optimal" and result.solution == {"b": 1, "buy@dry": 3}
    assert (
        result.objective == 4 + 0.75 * 6 == textbook["two_stage_mip"](smps(tmp_path))[0].optimum()
    )


@pytest.mark.parametrize(
    ("stoch", "message"),
    [
        (STOCH[:-8], "ENDATA"),
        (STOCH.replace("b need", "c need"), "line 7.*'c'"),
        (STOCH.replace("0.75", "0.5"), "add up to 1"),
        (STOCH.replace("need 2", "need 1e20"), "'need' cannot lie between inf"),
        ("a,b\n1,2\n", "line 1"),
    ],
)
def test_bad_smps_names_the_cause(stoch, message, tmp_path):
    with pytest.raises(ld.InputError, match=message):
        ld.Model.read(smps(tmp_path, stoch))
    (tmp_path / "farm.tim").unlink()
    with pytest.raises(ld.InputError, match=r"farm\.tim is missing"):
        ld.Model.read(tmp_path / "farm.cor")


def test_imported_scenarios_share_by_name(tmp_path):
    models = {}
    for name, need in {"wet": 2, "dry": 7}.items():
        (path := tmp_path / f"{name}.mps").write_text(
            CORE.replace("1 need 1\n", f"1 need {need}\n")
        )
        models[name] = ld.Model.read(path)
    result = ld.solve(ld.Model.from_scenarios(models, {"dry": 0.75, "wet": 0.25}, ["a", "b"]))
    assert (result.objective, result.solution) == (7, {"b": 1, "buy@dry": 2})


def picking(uses, fixed=None):
    m = pyo.ConcreteModel()
    m.pick = pyo.Var([0, 1], domain=pyo.Binary)
    m.cost = pyo.Objective(expr=sum(cost * m.pick[j] for j, cost in uses.items()))
    if fixed is not None:
        m.pick[1].fix(fixed)
    return ld.Model.from_pyomo(m)


@pytest.mark.parametrize("order", [1, -1])
def test_what_is_shared_does_not_depend_on_the_first_scenario(order):
    def solved(*models):
        return ld.solve(ld.Model.from_scenarios(models[::order], shared="pick[*]"), threads=1)

    both = {0: 2, 1: 4}
    with pytest.raises(ld.InputError, match=r"no variable 'pick\[1\]'.*cost 0"):
        solved(picking({0: 2}), picking(both))
    assert solved(picking({0: 2, 1: 0}), picking({0: 2, 1: -4})).objective == -2
    assert solved(picking(both, fixed=1), picking(both)).objective == 4
    assert solved(picking(both, fixed=1), picking(both, fixed=0)).status == "infeasible"


def test_a_scenarios_own_check_holds():
    class Picky(ld.Model):
        def check(self, solution):
            if solution.all():
                raise ld.InputError("not both")

    models = [ld.Model(), Picky()]
    blocks = [model.add_block(ld.Box(2), [-1, -2]) for model in models]
    whole = ld.Model.from_scenarios(models, shared=[block[:1] for block in blocks])
    assert whole.check([1, 1, 1, 0]) is None
    with pytest.raises(ld.InputError, match="not both"):
        whole.check([1, 0, 1, 1])


def drawn(seed):
    """Three scenarios of seven 0/1 variables, of which three are shared, and the optimum."""
    rng, every, sense = (
        np.random.default_rng(seed),
        np.array(subsets(7), float),
        ("min", "max")[seed % 2],
    )
    weights, sign = rng.dirichlet(np.ones(3)), 1 - 2 * (seed % 2)
    models, shared, totals = [], [], np.zeros(8)
    for weight in weights:
        rows, cost = rng.integers(-5, 9, (3, 7)), rng.integers(-20, 20, 7)
        limit = rng.integers(-3, 10, 3)
        models.append(ld.Model(sense))
        shared.append(models[-1].add_block(ld.Mip(rows, -np.inf, limit), cost)[:3])
        values = np.where((every @ rows.T <= limit).all(axis=1), sign * every @ cost, np.inf)
        for k, first in enumerate(itertools.product((0, 1), repeat=3)):
            totals[k] += weight * values[(every[:, :3] == first).all(axis=1)].min()
    return ld.Model.from_scenarios(models, weights, shared), shared, sign * totals.min()


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("cells", [0, 1000])
def test_screening_or_cutting_off_candidates_proves_the_optimum(seed, cells, monkeypatch):
    monkeypatch.setattr("lagrange_da.search.screening.MAX_CELLS", cells)
    model, shared, best = drawn(seed)
    model.searches = lambda: ["scenarios"]
    result = ld.solve(model, max_rounds=30)
    if np.isinf(best):
        assert result.status == "infeasible"
    else:
        assert result.status == "optimal" and result.objective == pytest.approx(best)
        assert all((result.value(each) == result.value(shared[0])).all() for each in shared)


def test_the_search_runs_on_the_executor(without_diagrams):
    distributed = pytest.importorskip("distributed")
    model, _, best = next(each for each in map(drawn, range(9)) if np.isfinite(each[2]))
    model.searches = lambda: ["scenarios"]
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, processes=False, threads_per_worker=1, **local
        ) as made,
        made.get_client() as client,
    ):
        result = ld.solve(model, executor=client, max_rounds=30)
        assert any("_cuts" in str(entry[0]) for entry in made.scheduler.transition_log)
    assert result.objective == pytest.approx(best)


def test_scenarios_that_do_not_match_are_refused():
    one, other = ld.Model(), ld.Model()
    x, y = one.add_block(ld.Box(2), [1, 2]), other.add_block(ld.Box(3), [1, 2, 3])
    for models, probabilities, shared, message in [
        ([], None, (), "list or a dict"),
        ([one, other], [0.5, 0.2], [x, y[:2]], "add up to 1"),
        ([one, other], None, [x, y], "shape"),
        ({"a": one}, {"a": 1, "b": 0}, [x], "scenario b, which has no model"),
        ([one, one], None, [x, x], "same model"),
        ([one, other], None, "x*", "an expression for each"),
    ]:
        with pytest.raises(ld.InputError, match=message):
            ld.Model.from_scenarios(models, probabilities, shared)
