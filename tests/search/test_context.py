"""Searches and oracles as a user writes them: on public members only, against enumeration."""

import json

import numpy as np
import pytest
from helpers import ROOT, Listed, RestrictableListed, Tiny, assignment_model, packings

import lagrange_da as ld

SEEDS = range(12)


def solve(model, *searches, **options):
    """A run with these searches. Its prices stay at zero, so the searches have all left to do."""
    model.searches = lambda: searches
    return ld.solve(model, rule=lambda round: round.prices, threads=1, **options)


def credit(result):
    return result.searches.set_index("search")


def assert_optimal(result, tiny):
    assert result.status == "optimal"
    assert (result.objective, result.bound) == pytest.approx((tiny.optimum, tiny.optimum))
    assert tiny.objective_of(result.solution) == pytest.approx(tiny.optimum)


def branch(search, parent, program):
    """Depth first, with fixing. Returns a bound for what was not ruled out."""
    if program is None:
        return np.inf
    node = search.child(parent, program)
    yield node.work
    search.complete(program, node.average)
    if (room := search.bounds.cutoff - node.bound) < 0:
        return np.inf
    if not program.branchable.any():
        return search.settle(program)
    fixed = node.rises(room) > room
    lower, upper = (np.where(fixed, node.x, side) for side in (program.lower, program.upper))
    j, left = (program.branchable & ~fixed).argmax(), np.inf
    for value in (1, 0):
        lower[j] = upper[j] = value
        left = min(left, (yield from branch(search, node, program.restrict(lower, upper))))
    return max(left, node.bound)


def by_variables(search):
    search.bounds.prove((yield from branch(search, search.root(), search.program)))


def by_rows(search):
    """Splits on the number of ones first."""
    root, left = search.root(), np.inf
    for low, high in ((-np.inf, 3), (4, 4), (5, np.inf)):
        part = root.program.with_rows(np.ones((1, root.program.size)), low, high)
        left = min(left, (yield from branch(search, root, part)))
    search.bounds.prove(left)


def by_answers(search):
    """Bounds each program by one call of its oracles, at prices of zero."""
    stack, left = [search.program], np.inf
    while stack:
        program = stack.pop()
        reply = program.evaluate(np.zeros(program.sparse().shape[0]))
        yield program.work
        if reply.point is None or reply.point.objective - reply.shortfall > search.bounds.cutoff:
            continue
        if not program.size:
            left = min(left, search.settle(program))
            continue
        search.offer_point(program, reply.point.dense(program.size))
        lower, upper = program.lower.copy(), program.upper.copy()
        for value in (0, 1):
            lower[0] = upper[0] = value
            stack += filter(None, [program.restrict(lower, upper)])
    search.bounds.prove(left)


def inside(model, look):
    """What `look` returns for the `Search` of a run."""
    seen = []

    def looking(search):
        seen.append(look(search))
        yield 1

    solve(model, looking, max_rounds=200)
    (outcome,) = seen
    return outcome


@pytest.mark.parametrize("search", [by_variables, by_rows, by_answers])
@pytest.mark.parametrize("oracle", [None, RestrictableListed])
@pytest.mark.parametrize(("sense", "whole"), [("min", True), ("max", False)])
def test_a_users_search_proves_the_optimum(search, oracle, sense, whole):
    proofs = 0
    for seed in SEEDS:
        tiny = Tiny(seed, sense, oracle, whole)
        result = solve(tiny.model, search)
        assert_optimal(result, tiny)
        proofs += result.stop == "exhausted"
    assert proofs > len(SEEDS) / 2


@pytest.mark.parametrize("sense", ["min", "max"])
def test_a_program_is_priced_restricted_and_lifted(sense):
    tiny = Tiny(3, sense)
    program = inside(tiny.model, lambda search: search.program)
    prices = np.array([0.5, -1.0, 2.0, -0.3])
    point = program.evaluate(prices).point
    least = (tiny.sign * tiny.values + tiny.usages @ prices).min()
    assert point.objective + prices @ point.usage == pytest.approx(least)

    wanted = tiny.points[tiny.feasible][0]
    x, fixed = program.select(wanted), np.arange(12) % 4 == 0
    part = program.restrict(np.where(fixed, x, 0), np.where(fixed, x, 1))
    assert 0 < part.size <= 9 and program.size == 12
    assert part.lift(x[program.places(part)]).tolist() == wanted.tolist()
    value = part.constant + part.cost @ part.select(wanted)
    assert value == pytest.approx(tiny.sign * tiny.objective_of(wanted))
    assert program.with_rows(np.ones((1, 12)), 13, np.inf).restrict(0, 1) is None


@pytest.mark.parametrize("imported", [False, True])
def test_the_matrix_of_a_program_may_be_changed_in_place(imported, tmp_path):
    rows = np.array([[1.0, 2, -3], [4, -5, 6], [7, 8, 9]])
    if imported:
        lines = [f"r{i}: {a:+} a {b:+} b {c:+} c <= 8" for i, (a, b, c) in enumerate(rows)]
        (tmp_path / "m.lp").write_text("\n".join(["max a + b + c\nst", *lines, "bin a b c\nend"]))
        model = ld.Model.read(tmp_path / "m.lp", relax="r*")
    else:
        model = ld.Model("max")
        model.relax(rows @ model.add_block(ld.Box(3), 1) <= 8)
    program = inside(model, lambda search: search.program)
    matrix = program.sparse()
    matrix.sort_indices()
    matrix *= 2
    assert program.sparse().toarray().tolist() == rows.tolist()


def test_a_point_is_completed_by_its_continuous_variables():
    model = ld.Model()
    opened = model.add_block(ld.Box(2), cost=[3, 4])
    made = model.add_block(ld.Box(2, upper=5, integer=False), cost=[1, 2])
    model.relax(made - 5 * opened <= 0)
    model.relax(made.sum() == 7.5)

    def look(search):
        search.complete(search.program, search.program.select(np.array([0.8, 0.7, 0, 0])))
        return search.x.tolist(), search.objective

    assert inside(model, look) == ([1, 1, 5, 2.5], 17)


def with_one_whole_block(seed, place):
    kinds = iter(Listed if k == place else RestrictableListed for k in range(3))
    return Tiny(seed, oracle=lambda points: next(kinds)(points))


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize("name", ["dives", "tree"])
def test_a_block_without_restrict_leaves_the_others_to_be_searched(name, place):
    nodes = solutions = 0
    for seed in SEEDS:
        tiny = with_one_whole_block(seed, place)
        result = solve(tiny.model, name, max_rounds=60)
        assert sum("no `restrict`" in note for note in result.notes) == 1
        assert result.bound <= tiny.optimum
        if result.solution is not None:
            assert tiny.objective_of(result.solution) == result.objective
        nodes += result.nodes
        solutions += credit(result).solutions.get(name, 0)
    assert nodes > 0 and solutions > 0


def test_only_the_restrictable_blocks_are_branchable():
    program = inside(with_one_whole_block(3, 1).model, lambda search: search.program)
    assert program.lift(program.branchable).tolist() == [1] * 4 + [0] * 4 + [1] * 4


class Packing(ld.Oracle):
    """A knapsack by enumeration, which knows its row and what that implies."""

    def __init__(self, weights, capacity, lower=0, upper=1):
        self.weights, self.capacity, self.size = np.array(weights), capacity, len(weights)
        points = packings(weights, capacity)
        self.points = points[((lower <= points) & (points <= upper)).all(axis=1)]

    def minimize(self, costs):
        return self.points[(self.points @ costs).argmin()] if len(self.points) else ld.EMPTY

    def restrict(self, lower, upper):
        return Packing(self.weights, self.capacity, lower, upper)

    def tighten(self, lower, upper):
        room = self.capacity - self.weights @ lower
        upper[(lower == 0) & (self.weights > room)] = 0
        return room >= 0

    def formulation(self):
        return self.weights[None], -np.inf, self.capacity


def test_a_users_tighten_narrows_a_restriction():
    model = ld.Model("max")
    x = model.add_block(Packing([5, 4, 1, 1], 7), cost=[4, 3, 2, 2])
    model.relax(2 * x.sum() <= 5)
    program = inside(model, lambda search: search.program)
    assert program.places(program.restrict([1, 0, 0, 0], 1)).tolist() == [2, 3]
    assert program.restrict([0, 0, 0, 0], 1).size == 4


@pytest.mark.parametrize("searches", [("cores",), ("tree",), ()])
def test_a_users_oracle_with_every_ability_gives_the_optimum(searches, monkeypatch):
    monkeypatch.setitem(vars(ld), "Knapsack", Packing)  # which `Tiny` makes its blocks of
    proofs = 0
    for seed in SEEDS:
        tiny = Tiny(seed)
        result = solve(tiny.model, *searches)
        assert_optimal(result, tiny)
        proofs += credit(result).bounds.get("cores", 0)
    assert proofs > 0 or searches != ("cores",)  # HiGHS saw the formulation


def test_solutions_and_bounds_are_credited_to_their_finders(capsys):
    tiny = Tiny(3)

    def lazy(search):
        yield 1

    def finder(search):
        search.offer(tiny.points[tiny.feasible & (tiny.values == tiny.optimum)][0])
        yield 1

    def prover(search):
        while search.objective is None:
            yield 1e6
        search.prove(tiny.optimum)

    result = solve(tiny.model, lazy, finder, prover, verbose=True)
    assert_optimal(result, tiny)
    table = credit(result)
    assert table.solutions.to_dict() == {"rounds": 0, "lazy": 0, "finder": 1, "prover": 0}
    assert table.bounds.to_dict() == {"rounds": 1, "lazy": 0, "finder": 0, "prover": 1}
    marks = [line.split("* ")[1] for line in capsys.readouterr().err.splitlines() if "* " in line]
    assert marks == ["finder"]

    again = solve(tiny.model, lazy, start=result, max_rounds=1)
    assert credit(again).solutions.to_dict() == {"rounds": 0, "start": 1}
    helped = solve(tiny.model, lazy, heuristic=lambda state: result.solution, max_rounds=1)
    assert credit(helped).solutions.to_dict() == {"rounds": 0, "heuristic": 1}


def test_the_table_of_searches_is_saved_and_optional(tmp_path):
    result = ld.solve(assignment_model(0)[0], max_rounds=150, save=tmp_path / "run.json")
    assert result.searches.nodes.sum() == result.nodes > 0
    loaded = ld.Result.load(tmp_path / "run.json").searches
    assert loaded.seconds.isna().all()  # as the run can be repeated
    assert loaded.drop(columns="seconds").equals(result.searches.drop(columns="seconds"))
    old = ld.Result.load(ROOT / "tests" / "report" / "format-1.json").searches
    assert old.empty and list(old) == ["search", "seconds", "solutions", "bounds", "nodes"]


@pytest.mark.parametrize("wrong", [{"search": 1}, {"seconds": np.nan}, {"nodes": -1}])
def test_a_wrong_table_of_searches_is_refused(wrong, tmp_path):
    run = ld.solve(Tiny(3).model, max_rounds=1).to_dict()
    run["searches"][0] |= wrong
    (tmp_path / "run.json").write_text(json.dumps(run))
    with pytest.raises(ld.InputError, match="searches"):
        ld.Result.load(tmp_path / "run.json")
