"""Random SMPS programs have the optimum of an extensive form that is built here."""

import itertools
import math
import operator
import os

import numpy as np
import pytest
from scipy.optimize import milp

import lagrange_da as ld
from lagrange_da.formats import smps

PROGRAMS = int(os.environ.get("SMPS_PROGRAMS", 30))
CORE = {  # by the fields of a line; x is the first stage
    "x cost": 3, "x need": 2, "x band": 1, "y cost": 4, "y need": 1, "y band": 1, "y same": 1,
    "z cost": -2, "z cap": 1, "z same": -1, "w cost": 30, "w need": 1, "w band": 1, "w same": 1,
    "DEMAND need": 7, "DEMAND cap": 6, "DEMAND band": 3, "DEMAND same": 2, "DEMAND cost": -5,
    "WIDTH band": 9, "UP BND x": 4, "UP BND y": 5, "LO BND z": 1, "UP BND w": 90,
}  # fmt: skip
RANDOM = [*CORE, "x cap", "LO BND y"]
MODES = {"": lambda _, new: new, "REPLACE": lambda _, new: new}
MODES |= {"ADD": operator.add, "MULTIPLY": operator.mul}
TIME = "TIME t\nPERIODS\n x need NOW\n y need LATER\nENDATA\n"


def lines(values, *starts):
    return "".join(f" {key} {value}\n" for key, value in values.items() if key.startswith(starts))


def written(folder, stoch, core=CORE, time=TIME):
    texts = {
        "cor": "NAME t\nOBJNAME cost\nROWS\n N other\n N cost\n G need\n L cap\n G band\n E same\n"
        f"COLUMNS\n M 'MARKER' 'INTORG'\n{lines(core, 'x')} M 'MARKER' 'INTEND'\n"
        f"{lines(core, 'y', 'z', 'w')}RHS\n{lines(core, 'DEMAND')}RANGES\n{lines(core, 'WIDTH')}"
        f"BOUNDS\n{lines(core, 'UP', 'LO')}ENDATA\n",
        "tim": time,
        "sto": f"STOCH t\n{stoch}ENDATA\n",
    }
    for ending, text in texts.items():
        (folder / f"t.{ending}").write_text(text)
    return folder / "t.cor"


def drawn(rng):
    """A stoch file, and its distributions as lists of a probability and the values."""
    text, distributions, unused = "", [], rng.permutation(RANDOM).tolist()
    for section in rng.permutation(["INDEP", "BLOCKS", "SCENARIOS"])[: rng.integers(1, 4)]:
        mode = str(rng.choice(list(MODES)))
        text += f"{section} DISCRETE {mode}\n"
        for block in range(1 if section == "SCENARIOS" else rng.integers(1, 3)):
            keys, outcomes = [unused.pop() for _ in range(1 if section == "INDEP" else 3)], []
            for k, chance in enumerate([0.25, 0.75] if section == "INDEP" else [0.5, 0.125, 0.375]):
                stated = keys[k % len(keys) :]
                own = {key: int(rng.integers(1, 4)) for key in stated}
                parent = {"INDEP": -1, "BLOCKS": min(k - 1, 0)}.get(section, rng.integers(-1, k))
                if section == "INDEP":
                    text += lines(own, "")[:-1] + f"{rng.choice(['', ' LATER'])} {chance}\n"
                elif section == "BLOCKS":
                    text += f" BL b{block} LATER {chance}\n{lines(own, '')}"
                else:
                    above = "ROOT" if parent < 0 else f"s{parent}"
                    text += f" SC s{k} {above} {chance} LATER\n{lines(own, '')}"
                values = {key: MODES[mode](CORE.get(key, 0), own[key]) for key in own}
                outcomes.append((chance, (outcomes[parent][1] if parent >= 0 else {}) | values))
            distributions.append(outcomes)
    return text, distributions


def optimum(distributions):
    scenarios = list(itertools.product(*distributions))
    size, rows, low, high, constant = 1 + 3 * len(scenarios), [], [], [], 0
    cost, lower, upper = np.zeros(size), np.zeros(size), np.full(size, np.inf)
    for k, outcomes in enumerate(scenarios):
        chance, v = math.prod(p for p, _ in outcomes), dict(CORE)
        for _, values in outcomes:
            v |= values
        place = dict(zip("xyzw", [0, *range(1 + 3 * k, 4 + 3 * k)], strict=True))
        matrix = np.zeros((4, size))
        for name, j in place.items():
            matrix[:, j] = [v.get(f"{name} {row}", 0) for row in ("need", "cap", "band", "same")]
            cost[j] += chance * v[f"{name} cost"]
            lower[j] = v.get(f"LO BND {name}", 0)
            upper[j] = min(upper[j], v.get(f"UP BND {name}", np.inf))
        rows.append(matrix)
        low += [v["DEMAND need"], -np.inf, v["DEMAND band"], v["DEMAND same"]]
        high += [np.inf, v["DEMAND cap"], v["DEMAND band"] + v["WIDTH band"], v["DEMAND same"]]
        constant -= chance * v["DEMAND cost"]
    return solved(cost, np.arange(size) == 0, lower, upper, np.vstack(rows), low, high, constant)


def solved(cost, integer, lower, upper, matrix, low, high, constant):
    rows, options = (matrix, low, high), {"mip_rel_gap": 0}
    found = milp(
        cost, integrality=integer, bounds=(lower, upper), constraints=rows, options=options
    )
    return found.fun + constant if found.success else None


def optimum_of(path):
    m = ld.Model.read(path).mip
    rows = m.matrix.toarray(), m.row_lower, m.row_upper
    return solved(m.cost, m.integer, m.lower, m.upper, *rows, m.constant)


def test_every_kind_of_section_mode_and_entry(tmp_path):
    found = []
    for seed in range(PROGRAMS):
        text, distributions = drawn(np.random.default_rng(seed))
        found.append(optimum(distributions))
        assert optimum_of(written(tmp_path, text)) == pytest.approx(found[-1]), text
    assert found.count(None) < PROGRAMS / 2


@pytest.mark.parametrize(
    "key", ["DEMAND cap", "DEMAND need", "DEMAND same", "WIDTH band", "y cost"]
)
def test_the_core_may_hold_a_placeholder(tmp_path, key):
    path = written(tmp_path, f"INDEP DISCRETE\n {key} 2 0.5\n {key} 3 0.5\n", CORE | {key: 1e30})
    result = ld.solve(ld.Model.read(path), threads=1)
    assert result.objective == pytest.approx(optimum([[(0.5, {key: 2}), (0.5, {key: 3})]]))


def test_other_spellings(tmp_path):
    explicit = "TIME t\nPERIODS EXPLICIT\n NOW\n LATER\nROWS\n need LATER\nCOLUMNS\n"
    explicit += " y LATER\n x NOW\n z LATER\n w LATER\nENDATA\n"
    twice = "INDEP DISCRETE ADD\n RHS need 1 0.5\n RHS need 0.3D1 0.5\n" * 2
    needs = [(p, {"DEMAND need": 7 + more}) for p, more in ((0.25, 2), (0.5, 4), (0.25, 6))]
    assert optimum_of(written(tmp_path, twice, time=explicit)) == pytest.approx(optimum([needs]))
    with pytest.raises(ld.InputError, match="two stages, and lists 3"):
        ld.Model.read(written(tmp_path, twice, time=TIME.replace("END", " w cap LAST\nEND")))


@pytest.mark.parametrize(
    ("stoch", "message"),
    [
        ("INDEP NORMAL\n DEMAND need 5 LATER 1\n", "line 2: INDEP NORMAL is not supported"),
        ("BLOCKS LINTR\n", "BLOCKS LINTR is not supported"),
        ("INDEP DISCRETE\n x need 1 1\nCHANCE\n", "line 4: CHANCE sections"),
        ("INDEP DISCRETE\n x need 1 0.5\n y need 1 0.5\n", "'x need' must .* add up to 1, not 0.5"),
        ("INDEP DISCRETE\n x need 1 2\n x need 1 -1\n", "at least 0"),
        ("INDEP DISCRETE\n x need 1 NOW 1\n", "only the second stage"),
        ("INDEP DISCRETE\n x need 1\n", "a probability"),
        ("INDEP DISCRETE\n x need nan 1\n", "not a number"),
        ("INDEP DISCRETE\n SUPPLY need 1 1\n", "nothing named 'SUPPLY'"),
        ("INDEP DISCRETE\n BND x 1 1\n", "needs UP, LO or FX"),
        ("INDEP DISCRETE ADD\n WIDTH need 1 1\n", "ADD needs a finite value.*'need'"),
        ("INDEP DISCRETE\n x need 1 1\nBLOCKS DISCRETE\n BL b 1\n x need 2\n", "also set by"),
        ("BLOCKS DISCRETE\n x need 2\n", "opens with BL"),
        ("BLOCKS DISCRETE\n BL b 1\n x need 2 need 3\n", "two values"),
        ("BLOCKS DISCRETE\n BL b 1\n FR BND x\n", "UP, LO or FX"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, stoch, message):
    with pytest.raises(ld.InputError, match=message):
        ld.Model.read(written(tmp_path, stoch))


@pytest.mark.parametrize(("sections", "count"), [(20, "1,048,576"), (20_000, r"3.98e\+6020")])
def test_too_many_scenarios_are_counted_and_not_built(tmp_path, monkeypatch, sections, count):
    monkeypatch.setattr(smps, "_changed", None)
    with pytest.raises(ld.InputError, match=f"{count} scenarios"):
        ld.Model.read(written(tmp_path, "INDEP ADD\n x need 1 0.5\n x need 2 0.5\n" * sections))
