import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import Listed

import lagrange_da as ld
from lagrange_da import families
from lagrange_da.learn import OnlineLearner

V, W = np.array([1.0, 10, 100]), np.array([2.0, -3, 5])
M = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 10]])
TUPLES = [("a", 1), ("a", 2), ("b", 1)]


def pinned(*blocks):
    """Blocks that can take only these values, and the result that reads expressions of them."""
    model = ld.Model()
    made = [
        model.add_block(Listed([np.ravel(values)]), shape=np.shape(values), **options)
        for values, options in blocks
    ]
    return *made, ld.solve(model)


def labelled(values, *axes, shuffled=True):
    """A Series or a DataFrame, with each axis in an order of its own."""
    data = (pd.Series if len(axes) == 1 else pd.DataFrame)(values, *map(pd.Index, axes))
    if shuffled:
        data = data.iloc[np.roll(np.arange(len(data)), 1)]
    return data.iloc[:, ::-1] if shuffled and data.ndim == 2 else data


@pytest.mark.parametrize("keys", [list("abc"), TUPLES, [7, 5, 6]])
@pytest.mark.parametrize("how", ["keys", "cost"])
def test_a_vector_meets_data_in_any_order(keys, how):
    options = {"keys": keys} if how == "keys" else {"cost": labelled(W, keys, shuffled=False)}
    x, result = pinned((V, options))
    s, f = labelled(W, keys), labelled(M, list("pqr"), keys).sort_index()
    formulas = "x + s; s + x; x - s; s - x; x * s; s * x; x / s; x @ s; s @ x; s.dot(x); f @ x"
    for formula in (formulas + "; x @ f.T; x * f; f * x; f - x; x + f; [s, s] @ x").split(";"):
        found = result.value(eval(formula, {"x": x, "s": s, "f": f}))
        assert found == pytest.approx(eval(formula, {"x": V, "s": W, "f": M})), formula
    for rows in (x <= s, s >= x, s == x, x.between(s - 1, s.iloc[::-1])):
        assert rows.upper.tolist() == W.tolist()
    square = labelled(M, keys, keys)
    if how == "keys":
        assert result.value(x @ f) == pytest.approx(M @ V)
    assert result.nonzeros(square @ x) == dict(zip(keys, M @ V, strict=True))
    assert result.nonzeros(x @ square) == dict(zip(keys, V @ M, strict=True))


def test_a_matrix_takes_the_labels_of_its_cost():
    agents, jobs = list("pqr"), list("abc")
    cost = labelled(M, agents, jobs, shuffled=False)
    x, y, result = pinned((M, {"cost": cost}), (M, {"cost": cost.T}))
    f, s = labelled(M + 1, agents, jobs), labelled(W, agents)
    for frame in (f, f.T):
        assert result.value(frame * x) == pytest.approx(M * (M + 1))
    assert result.value(s @ x) == pytest.approx(W @ M)
    assert result.value(x.T * s) == pytest.approx(M.T * W)
    assert result.value(x[:, 0] + s) == pytest.approx(M[:, 0] + W)
    assert result.value(x + x.T) == pytest.approx(M + M.T)
    assert ((x * f).sum(axis=1) <= s).upper.tolist() == W.tolist()
    for formula in ("x * s", "x + y", "x @ s", "x + y.sum(axis=0)"):
        with pytest.raises(ld.InputError, match="another axis"):
            eval(formula)


def test_without_labels_of_its_own_a_block_goes_by_position():
    x, y, result = pinned((V, {}), (V, {"cost": pd.Series(W, list("abc"))}))
    f = pd.DataFrame(M, list("pqr"), list("uvw"))
    assert result.value(f @ x) == pytest.approx(M @ V)
    assert result.value(y[::-1] + y) == pytest.approx(V[::-1] + V)
    assert (x <= pd.Series(W)).upper.tolist() == W.tolist()
    assert result.nonzeros(y) == dict(zip("abc", V, strict=True))


@pytest.mark.parametrize(
    "formula, message",
    [
        ("x * S([1, 2, 3, 4], list('abca'))", "'a' more than once"),
        ("S([1, 2], list('ab')) @ x", r"missing: \['c'\]"),
        ("x <= S([1, 2, 3, 4], list('abcd'))", "no key 'd'"),
        ("x * F(M, list('abc'), list('pqr'))", "another axis"),
        ("F(M, list('abc'), list('pqr')) @ x", "another axis"),
        ("F(M, list('pqr'), list('abc')) @ x <= S(V, list('pqs'))", "no key 's'"),
        ("x @ F(M, None, list('abc'))", "no key 0"),
        ("x + y", r"missing: \['a'\], extra: \['d'\]"),
        ("x <= y", "only some"),
        ("x + z", "none of the labels"),
        ("w * S(V)", "none of the labels"),
        ("w[1:] <= S([1, 2], list('ab'))", "only some"),
        ("w[:2] + y[:2]", "only some"),
        ("w <= S({'p': 1})", "none of the labels"),
        ("w[S([True, False, True])]", "a mask has none"),
        ("w[::-1] + x", "by label or by position"),
        ("w[[0, 0]].at('a')", "several entries"),
        ("np.stack([w, y])", "only some"),
        ("np.vstack([w, S(V)])", "none of the labels"),
        ("model.relax(w <= 1, keys='cbd')", "another order"),
        ("model.add_block(ld.Box(3), {0: 1, 2: 1, 1: 1})", "has no keys"),
        ("model.add_block(ld.Gated(ld.Knapsack(S(V), 5)), S([1, 2, 3, 4]))", "only some"),
        ("families.GeneralizedAssignment(F(M), F(M), S(V, list('210')))", "none of the labels"),
        ("z * S(V, [2, 0, 1])", "labels or positions"),
        ("model.add_block(ld.Knapsack(S(V, list('cab')), 5), keys='abc')", "another order"),
        ("model.relax(M @ z <= S(V, list('cab')), keys='abc')", "another order"),
    ],
)
def test_labels_that_cannot_be_aligned_are_refused(formula, message):
    model = ld.Model()
    x, y = (model.add_block(ld.Box(3), keys=keys) for keys in ("abc", "bcd"))
    z, w = (model.add_block(ld.Box(3), pd.Series(V, index)) for index in (None, list("abc")))
    with pytest.raises(ld.InputError, match=message):
        eval(
            formula,
            globals(),
            {"S": pd.Series, "F": pd.DataFrame, "model": model, "x": x, "y": y, "z": z, "w": w},
        )


def test_costs_solutions_and_prices_are_aligned():
    keys, model = list("abc"), ld.Model("max")
    x = model.add_block(ld.Knapsack(pd.Series([1, 2, 3], keys), 3), labelled(V, keys))
    model.relax(x @ pd.DataFrame(M, keys, list("pqr")) <= 20, "room")
    assert x.cost.tolist() == model.encode({x: labelled(V, keys)}).tolist() == V.tolist()
    for index in (list("pqr"), [("room", k) for k in "pqr"], [f"room[{k}]" for k in "pqr"]):
        result = ld.solve(model, start=labelled(V, index), max_rounds=1, threads=1, bound_only=True)
        assert result.multipliers["room", "q"] == result.multipliers["room", 1] == 10


def test_a_relaxation_aligns_limits_and_usage():
    keys = list("abc")
    answer = ld.Relaxed(None, 1.0, labelled(V, keys))
    problem = ld.Relaxation(lambda _: answer, upper=labelled(V, keys).iloc[::-1], keys=keys)
    assert problem.upper.tolist() == V.tolist()
    assert ld.solve(problem, max_rounds=2).objective == 1


@pytest.mark.parametrize("turn", [False, True])
def test_families_align_their_arguments(turn):
    rows, columns = list("pqr"), list("abc")
    first, frame = labelled(M, rows, columns, shuffled=False), labelled(M, rows, columns)
    frame, limit, cost = frame.T if turn else frame, labelled(V, rows), pd.Series(W, columns)
    gap = families.GeneralizedAssignment(first, frame, limit, forbidden=frame > 9)
    assert (gap.load == np.where(M > 9, np.inf, M)).all() and (gap.capacity == V).all()
    knapsack = families.MultidimensionalKnapsack(cost, frame, limit, names=rows)
    assert (knapsack.weight == M).all() and (knapsack.capacity == V).all()
    tail = pd.Series([0, 0, 1], columns)
    path = families.ConstrainedPath(
        tail, [1, 2, 2], cost.iloc[::-1], frame, limit, 0, 2, names=rows
    )
    assert (path.use == M).all() and (path.cost == W).all() and (path.limit == V).all()
    assignment = families.ConstrainedAssignment(first, [frame, first], [5, 6])
    assert (assignment.use.toarray() == M.ravel()).all()
    cover = families.SetCover(cost, frame > 4)
    assert sorted(cover.matrix.toarray().tolist()) == sorted((M > 4).tolist())
    with pytest.raises(ld.InputError, match="only some"):
        families.GeneralizedAssignment(first, frame, pd.Series(V, list("pqs")))


def test_an_online_learner_aligns_its_losses():
    ours, plain = OnlineLearner(ld.Simplex(3)), OnlineLearner(ld.Simplex(3))
    for losses, shuffled in ((V, False), (W, True)):
        given = labelled(losses, list("abc"), shuffled=shuffled)
        assert ours.update(given) == pytest.approx(plain.update(losses))


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiGraph])
def test_an_undirected_edge_has_two_names(kind, tmp_path):
    edges = [("s", "m"), ("t", "m"), ("t", "s")]
    graphs = kind(edges), kind(edges[::-1])
    keys = [edge + (0,) * graphs[0].is_multigraph() for edge in edges]
    back = [(v, u, *rest) for u, v, *rest in keys]
    toll = dict(zip(keys, V, strict=True))

    def trips(first, second):
        model = ld.Model()
        both_ways = toll | dict(zip(back, V, strict=True))
        x = model.add_block(ld.ShortestPath(first, "m", "t"), both_ways)
        y = model.add_block(ld.ShortestPath(second, "s", "m"), labelled(V, back))
        model.relax(x + y <= 1, "once")
        return model, x + y

    model, used = trips(*graphs)
    result = ld.solve(model, threads=1, start=labelled(V, back), max_rounds=1, bound_only=True)
    assert result.objective == 11
    result.save(tmp_path / "run.json")
    again = ld.solve(
        trips(*graphs[::-1])[0], start=tmp_path / "run.json", max_rounds=1, bound_only=True
    )
    for names in (keys, back):
        assert [result.value(used.at(key)) for key in names] == [1, 1, 0]
        for run in (pickle.loads(pickle.dumps(result)), again):
            assert [run.multipliers["once", key] for key in names] == V.tolist()
    with pytest.raises(ld.InputError, match="more than once"):
        used.align(toll | {back[0]: 3})


def test_a_directed_edge_has_one():
    x = ld.Model().add_block(ld.ShortestPath(nx.DiGraph(["ab", "ba", "bc"]), "a", "c"))
    assert x.align({("b", "a"): 2, ("b", "c"): 3, ("a", "b"): 1}).tolist() == [1, 2, 3]
    with pytest.raises(ld.InputError, match="no key"):
        x.at(("c", "b"))


def test_pandas_that_is_imported_late_is_named(monkeypatch):
    x = ld.Model().add_block(ld.Box(3))
    assert pd.Series(V) @ W == V @ W
    monkeypatch.setattr(pd.Series, "dot", pd.Series.dot.__wrapped__)
    with pytest.raises(ld.InputError, match="import pandas before"):
        pd.Series(V) @ x


def by_label(data):
    """What `nonzeros` should give for a Series or a DataFrame."""
    return {
        key: value for key, value in (data.stack() if data.ndim == 2 else data).items() if value
    }


@pytest.mark.parametrize("columns", [list("abcd"), [7, 0, 5, 1]])
def test_a_selection_keeps_its_labels_as_in_pandas(rng, columns):
    frame = pd.DataFrame(rng.normal(size=(5, 4)), list("pqrst"), columns)
    x, result = pinned((frame.to_numpy(), {"cost": frame}))

    def selection(n):
        mask = rng.permutation(n) < 3
        return [slice(1, None), slice(None, None, -2), rng.permutation(n)[:3], mask][
            rng.integers(4)
        ]

    for _ in range(5):
        rows, others = selection(5), selection(4)
        e, values = x[rows][:, others], frame.iloc[rows, others]
        axis = int(rng.integers(2))
        for ours, theirs in (
            (e, values),
            (e.T, values.T),
            (e[-1], values.iloc[-1]),
            (e.sum(axis), values.sum(axis=axis)),
            (np.mean(e, axis), values.mean(axis=axis)),
            (np.cumsum(e, axis), values.cumsum(axis=axis)),
            (np.diff(e, axis=0), values.diff().iloc[1:]),
            (np.flip(e, 0), values.iloc[::-1]),
        ):
            data = (theirs * 0 + rng.normal(size=theirs.shape)).sample(frac=1, random_state=rng)
            assert result.nonzeros(ours * data) == pytest.approx(by_label(theirs * data))
            assert (ours <= data).upper.tolist() == np.ravel(data.reindex_like(theirs)).tolist()
            for key, value in by_label(theirs).items():
                assert result.value(ours.at(key)) == pytest.approx(value)
            found = result.nonzeros(np.where(data > 0, ours, data))
            assert found == pytest.approx(by_label(theirs.where(data > 0, data)))


def test_masks_dicts_and_stacked_frames_meet_a_matrix():
    frame = labelled(M, list("pqr"), list("abc"), shuffled=False)
    other = labelled(M, list("pqr"), list("abc"))
    x, y, result = pinned((M, {"cost": frame}), (M[::-1], {"cost": frame.iloc[::-1].stack()}))
    assert result.nonzeros(x[other > 6]) == by_label(frame * (frame > 6))
    assert result.nonzeros(x[other.a > 1, 0]) == {"q": 4, "r": 7}
    assert result.nonzeros(x[[2, 0], [0, 1]]) == {("r", "a"): 7, ("p", "b"): 2}
    assert result.nonzeros(x[np.ix_([2, 0], [1, 0])])["p", "b"] == 2
    for factor in (other.stack(), other.stack().to_dict(), y):
        assert result.value(x + factor) == pytest.approx(2 * M)
    assert result.value(x @ {"c": 1, "a": 0, "b": 0}) == pytest.approx(M[:, 2])
    assert result.value(x * frame[["a"]].set_axis(["w"], axis=1)) == pytest.approx(M * M[:, :1])
    assert result.value(np.hstack([x, y, other[[*"abc"]]])) == pytest.approx(np.tile(M, 3))
    assert result.nonzeros(np.concatenate([x[2:, 0], x[:1, 0]])) == {"r": 7, "p": 1}


def test_shifts_of_one_axis_pair_up_as_written():
    cost = {"cost": pd.Series(W, list("abc"))}
    x, y, result = pinned((V, cost), (W, cost))
    formulas = "x[1:] - y[:-1]; x - np.flip(x); y - np.roll(x, 1); x[[0, 1, 2]] - x[[1, 2, 0]]"
    for formula in (formulas + "; x + x[:1]; np.stack([x[1:], y[:-1]])").split(";"):
        found, expected = (eval(formula, {"np": np, "x": a, "y": b}) for a, b in ((x, y), (V, W)))
        assert result.value(found) == pytest.approx(expected), formula


def test_an_oracles_data_labels_its_block():
    weight, model = pd.Series([1, 2, 3], list("abc")), ld.Model("max")
    worth = pd.Series({"c": 1.0, "a": 5, "b": 4})
    gated = model.add_block(ld.Gated(ld.Knapsack(weight, 3)), {"open": -1, **worth})
    plain = model.add_block(ld.Gated(ld.Knapsack(weight, 3)), [-1, 5, 4, 1])
    box = model.add_block(ld.Box(3, upper=weight), worth)
    tall = model.add_block(ld.Knapsack(weight, 3), worth, shape=(3, 1))
    result = ld.solve(model, threads=1)
    assert result.nonzeros(gated) == {"open": 1, "a": 1, "b": 1}
    assert result.nonzeros(plain[1:] * worth) == {"a": 5, "b": 4}
    assert result.nonzeros(box) == dict(weight) and tall.cost.tolist() == [5, 4, 1]
    assert ld.Knapsack(weight, 3).minimize(-worth).tolist() == [1, 1, 0]
    model.relax(box <= 1, "few", lazy=worth > 4)
    assert model.lazy_masks["few"].tolist() == [True, False, False]


@pytest.mark.parametrize("columns", [list("abc"), [2, 0, 1]])
def test_labels_reach_the_prices_and_a_later_start(columns, tmp_path):
    worth = pd.DataFrame(M, list("pqr"), columns)

    def built(worth):
        model = ld.Model("max")
        x = model.add_block(ld.Box(worth.shape, upper=20), worth)
        model.relax(x <= worth, "cap")
        return model

    result = ld.solve(built(worth), start=M.ravel(), threads=1, save=tmp_path / "run.json")
    other = worth.iloc[::-1, [1, 2, 0]]
    for run in (result, ld.Result.load(tmp_path / "run.json")):
        table, solution = run.price_table(), run.solution_table()
        assert dict(zip(table.key, table.multiplier, strict=True)) == by_label(worth)
        assert dict(zip(solution.key, solution.value, strict=True)) == by_label(worth)
        assert (
            run.multipliers["cap", "q", columns[0]]
            == run.multipliers["cap", ("q", columns[0])]
            == 4
        )
        assert run.multipliers["cap", ..., columns[1]].tolist() == M[:, 1].tolist()
        assert run.multipliers["cap", "r"].tolist() == M[2].tolist()
        assert run.multipliers["cap", :, columns[1]].tolist() == M[:, 1].tolist()
        with pytest.raises(KeyError, match="no key"):
            run.multipliers["cap", "q", 3]
        solver = ld.Solver(built(other), start=run, threads=1)
        assert solver.result().solution.tolist() == np.ravel(other).tolist()
        assert solver.step().prices.tolist() == np.ravel(other).tolist()


def test_the_labels_of_a_family_or_a_relaxation_reach_its_prices():
    frame = labelled(M, list("pqr"), list("abc"), shuffled=False)
    limit, cost = labelled(V + 20, list("pqr")), labelled(V, list("abc"))
    for problem, keys in (
        (families.GeneralizedAssignment(frame, frame, limit), "abc"),
        (families.MultidimensionalKnapsack(cost, frame, limit), "pqr"),
        (families.SetCover(cost, frame > 2), "pqr"),
        (families.Allocation(frame, [frame], pd.Series({"k": 99})), "k"),
        (ld.Relaxation(lambda _: ld.Relaxed(None, 1, V), upper=limit), "rpq"),
    ):
        result = ld.solve(problem, max_rounds=1, bound_only=True, threads=1)
        assert result.price_table().key.tolist() == list(keys)


def test_every_oracle_with_labelled_data_aligns_its_cost():
    keys, model = list("abc"), ld.Model()
    cost, order = labelled(V, keys), pd.Series([0, 0, 1], keys)
    mip = ld.Mip(pd.DataFrame(M, list("pqr"), keys), row_upper=labelled(V, list("pqr")))
    assert mip.formulation().upper.tolist() == V.tolist()
    for oracle in (mip, ld.ShortestPath((order, labelled([1, 2, 2], keys)), 0, 2)):
        assert model.add_block(oracle, cost).cost.tolist() == V.tolist()
    lots = model.add_block(ld.LotSizing(order), pd.DataFrame([cost] * 3))
    assert lots.cost.tolist() == V.tolist() * 3
    own = type("Own", (), {"size": 3, "keys": keys, "minimize": lambda self, costs: cost})()
    x = (alone := ld.Model()).add_block(own)
    assert ld.solve(alone, threads=1).value(x).tolist() == V.tolist()
