"""Power, production, networks and scenarios, against textbook MIPs that share nothing with them."""

import json
import re

import helpers
import numpy as np
import pytest

import lagrange_da as ld

textbook = helpers.script("textbook", "benchmarks")
power, lots, networks, stages = (
    helpers.script(name)
    for name in ("unit_commitment", "lot_sizing", "network_design", "two_stage")
)


def solved(model, best, searches=(), within=1e-6, rounds=300):
    model.searches = lambda: searches
    result = ld.solve(model, max_rounds=rounds, threads=1)
    assert result.bound <= best + 1e-7 * abs(best)
    assert best - 1e-6 * abs(best) <= result.objective <= best + within * abs(best)
    return result, np.array([result.value(block) for block in model.blocks])


@pytest.mark.parametrize("seed", range(40))
def test_a_unit_alone_is_as_cheap_as_its_mip(seed):
    rng, case = np.random.default_rng(seed), power.generate(2, 9, seed)
    unit = case["thermal_generators"][f"unit {seed % 2}"]
    case |= {"thermal_generators": {"one": unit}, "reserves": np.zeros(9)}
    price, bonus = rng.uniform(0, 150, 9), rng.uniform(0, 40, 9) * (rng.random(9) < 0.6)
    mip, model = textbook.commitment_mip(case), power.build(case)
    worth = np.column_stack([price, bonus]).ravel() @ mip.matrix()[-18:]
    mip.columns = [(c - w, *rest) for (c, *rest), w in zip(mip.columns, worth, strict=True)]
    mip.sides[-18:] = [(-np.inf, np.inf)] * 18
    (block,) = model.blocks
    costs = block.cost.ravel() - np.ravel(
        [unit["power_output_minimum"] * price, price - bonus, bonus]
    )
    answer = block.oracle.minimize(costs)
    value = costs @ getattr(answer, "x", answer) + getattr(answer, "extra_cost", 0)
    assert value == pytest.approx(mip.optimum(), rel=1e-7, abs=1e-5)


@pytest.mark.parametrize(("seed", "searches"), [(0, ()), (1, ["master"]), (2, ["master"])])
def test_unit_commitment(seed, searches):
    case = power.generate(8, 6, seed)
    result, plans = solved(
        power.build(case), textbook.commitment_mip(case).optimum(), searches, 0.02, 100
    )
    assert textbook.commitment_cost(case, plans) == pytest.approx(result.objective)
    plans[plans[:, 0].sum(axis=1).argmax()] = 0
    with pytest.raises(AssertionError):
        textbook.commitment_cost(case, plans)


@pytest.mark.parametrize("searches", [(), ["master"], ["sub_mips"], ["tree"]])
@pytest.mark.parametrize("seed", range(2))
def test_lot_sizing(seed, searches):
    data = lots.generate(5, 6, seed)
    best = textbook.lot_sizing_mip(*data).optimum()
    result, plans = solved(lots.build(*data), best, searches, 0.02)
    assert best - 1e-3 <= textbook.lot_sizing_cost(*data, plans[:, 1]) <= result.objective + 1e-3


@pytest.mark.parametrize("seed", range(2))
def test_network_design(seed):
    data = networks.generate(5, 6, seed)
    result, plans = solved(
        networks.build(*data), textbook.network_mip(*data).optimum(), within=0.01
    )
    assert textbook.network_cost(*data, plans[:, 1:]) == pytest.approx(result.objective)


@pytest.mark.parametrize(
    ("script", "data", "shown"),
    [
        (power, [power.generate(6, 5)], "#"),
        (lots, lots.generate(4, 5), "makes"),
        (networks, networks.generate(4, 4), "build"),
        (stages, stages.generate(2, 4, 2), "optimal"),
    ],
)
def test_main_prints_its_answer(script, data, shown, capsys):
    script.main(script.build(*data), 1.5)
    assert shown in capsys.readouterr().out


def lines(rows):
    return "".join(" ".join(f"{each:g}" for each in row) + "\n" for row in rows)


CAPACITY, ITEMS, DEMAND = LOTS = lots.generate(17, 3)
NODES, ARCS, GOODS = NETWORK = networks.generate(3, 2)
CASE = power.generate(2, 3)
FILES = [
    (power, [CASE], json.dumps(CASE, default=np.ndarray.tolist)),
    (lots, LOTS, lines([[17, 3], [1], [CAPACITY], *ITEMS, *DEMAND[:15].T, *DEMAND[15:].T])),
    (
        networks,
        NETWORK,
        "MULTIGEN.DAT:\n"
        + lines([[3, 6, 2], *([*arc, 1, 1] for arc in ARCS + [1, 1, 0, 0, 0]), *GOODS + [1, 1, 0]]),
    ),
]


@pytest.mark.parametrize(("script", "data", "text"), FILES, ids=["power", "lots", "networks"])
def test_a_file_gives_the_same_model_unless_it_is_cut_off_or_foreign(script, data, text, tmp_path):
    path = tmp_path / "instance"
    pointed = re.sub(r'(": \d+),', r"\1.0,", text)
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), pointed):
        path.write_bytes(saved.encode())
        bounds = [
            ld.solve(m, bound_only=True, max_rounds=5).bound
            for m in (script.read(path), script.build(*data))
        ]
        assert bounds[0] == pytest.approx(bounds[1])
    others = [each for _, _, each in FILES if each != text]
    for wrong in (
        "",
        text[: len(text) // 2],
        text.rstrip().rpartition(" ")[0],
        "[1]",
        "\x89PNG\0",
        *others,
    ):
        path.write_bytes(wrong.encode("latin-1"))
        with pytest.raises(ld.InputError, match="cut off, or is no"):
            script.read(path)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        (0, r'"lag": \d+', '"lag": 1e9', "whole times"),
        (0, r'"time_periods": 3', '"time_periods": 1000000000', "needs a demand"),
        (0, r'"time_up_t0": \d+', '"time_up_t0": 1e999', "not within"),
        (0, r'"mw": [\d.]+', '"mw": 9999', "cost points that rise"),
        (0, r'("mw": [\d.]+, "cost": )[\d.]+}]', r"\g<1>0}]", "convex"),
        (0, "^", "[" * 10**5, "Recursion"),
        (1, "^17", "9" * 400, "limit"),
        (2, "\n3 ", "\n1000000000 ", "5,000 nodes"),
        (2, "\n3 6", "\n3 -1", "three counts"),
        (2, "\n3 ", "\ninf ", "within"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_number_out_of_range_is_named(file, old, new, cause, tmp_path):
    script, _, text = FILES[file]
    (path := tmp_path / "instance").write_text(re.sub(old, new, text, count=1))
    with pytest.raises(ld.InputError, match=cause):
        script.read(path)
