"""Time reading and decomposing a large MPS or LP file, beside HiGHS's reading alone.

    python benchmarks/reading.py CASE.json.gz OUT.mps

CASE is a unit commitment of pglib-uc. Unless OUT exists, HiGHS writes it in the usual tight form.
"""

import argparse
import gzip
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import highspy
import numpy as np
import scipy.sparse as sp

import lagrange_da as ld

Terms = list[tuple[int, float]]


class Builder:
    """Collects variables and rows for HiGHS."""

    def __init__(self) -> None:
        self.columns: list[tuple[str, float, float, float, bool]] = []
        self.rows: list[tuple[str, float, float, Terms]] = []

    def series(self, name: str, hours: int, cost: float, high: float, whole: bool) -> list[int]:
        self.columns += [(f"{name},{t}]", cost, 0, high, whole) for t in range(hours)]
        return list(range(len(self.columns) - hours, len(self.columns)))

    def row(self, name: str, terms: Terms, low: float = -np.inf, high: float = np.inf) -> None:
        self.rows.append((name, low, high, [term for term in terms if abs(term[1]) > 1e-9]))

    def write(self, path: Path) -> None:
        lp = highspy.HighsLp()
        lp.num_col_, lp.num_row_ = len(self.columns), len(self.rows)
        names, cost, lower, upper, whole = map(list, zip(*self.columns, strict=True))
        lp.col_names_, lp.col_cost_, lp.col_lower_, lp.col_upper_ = names, cost, lower, upper
        lp.integrality_ = [highspy.HighsVarType(int(each)) for each in whole]
        lp.row_names_, lp.row_lower_, lp.row_upper_, terms = map(list, zip(*self.rows, strict=True))
        i, j, a = zip(*((i, *term) for i, row in enumerate(terms) for term in row), strict=True)
        matrix, held = sp.csc_array((a, (i, j)), (lp.num_row_, lp.num_col_)), lp.a_matrix_
        held.start_, held.index_, held.value_ = matrix.indptr, matrix.indices, matrix.data
        highs = highspy.Highs()
        highs.silent()
        highs.passModel(lp)
        highs.writeModel(str(path))


def add_unit(model: Builder, g: int, unit: dict[str, Any], hours: int) -> list[tuple[Terms, Terms]]:
    """A thermal unit's variables and rows. Returns each hour's output and reserve."""
    least, most = unit["power_output_minimum"], unit["power_output_maximum"]
    points, starts, span = unit["piecewise_production"], unit["startup"], most - least
    on = model.series(f"u[{g}", hours, points[0]["cost"], 1, True)
    start, stop = (model.series(f"{name}[{g}", hours, 0, 1, True) for name in "vw")
    p, r = (model.series(f"{name}[{g}", hours, 0, np.inf, False) for name in "pr")
    shares = [
        model.series(f"l[{g},{k}", hours, point["cost"] - points[0]["cost"], 1, False)
        for k, point in enumerate(points)
    ]
    kinds = [model.series(f"d[{g},{k}", hours, s["cost"], 1, True) for k, s in enumerate(starts)]
    was_on, before = unit["unit_on_t0"], unit["unit_on_t0"] * (unit["power_output_t0"] - least)
    for t in range(hours):
        at, first = f"[{g},{t}]", t == 0
        change: Terms = [(on[t], 1), (start[t], -1), (stop[t], 1), (on[t - 1], first - 1)]
        model.row("logic" + at, change, first * was_on, first * was_on)
        recent = range(max(t - unit["time_up_minimum"] + 1, 0), t + 1)
        model.row("up" + at, [*((start[s], 1) for s in recent), (on[t], -1)], high=0)
        recent = range(max(t - unit["time_down_minimum"] + 1, 0), t + 1)
        model.row("down" + at, [*((stop[s], 1) for s in recent), (on[t], 1)], high=1)
        held = t < unit["time_up_minimum"] - unit["time_up_t0"]
        if unit["must_run"] or (was_on and held):
            model.row("run" + at, [(on[t], 1)], 1)
        elif not was_on and t < unit["time_down_minimum"] - unit["time_down_t0"]:
            model.row("rest" + at, [(on[t], 1)], high=0)
        model.row("start" + at, [(start[t], -1), *((kind[t], 1) for kind in kinds)], 0, 0)
        for k, (hot, cold) in enumerate(zip(starts, starts[1:], strict=False)):
            if t + 1 >= cold["lag"]:
                stops = [(stop[t - lag], -1.0) for lag in range(hot["lag"], cold["lag"])]
                model.row(f"lag[{g},{k},{t}]", [(kinds[k][t], 1), *stops], high=0)
        room: Terms = [(p[t], 1), (r[t], 1), (on[t], -span)]
        cut = max(most - unit["ramp_startup_limit"], 0)
        model.row("first" + at, [*room, (start[t], cut)], high=0)
        if t + 1 < hours:
            cut = max(most - unit["ramp_shutdown_limit"], 0)
            model.row("last" + at, [*room, (stop[t + 1], cut)], high=0)
        rise: Terms = [(p[t], 1), (p[t - 1], first - 1)]
        model.row("rise" + at, [*rise, (r[t], 1)], high=unit["ramp_up_limit"] + first * before)
        model.row("fall" + at, rise, first * before - unit["ramp_down_limit"])
        parts = [(s[t], least - point["mw"]) for s, point in zip(shares, points, strict=True)]
        model.row("output" + at, [(p[t], 1), *parts], 0, 0)
        model.row("shares" + at, [(on[t], -1), *((share[t], 1) for share in shares)], 0, 0)
    return [([(p[t], 1), (on[t], least)], [(r[t], 1)]) for t in range(hours)]


def write_commitment(case: dict[str, Any], path: Path) -> None:
    model, hours = Builder(), case["time_periods"]
    thermal, renewable = case["thermal_generators"].values(), case["renewable_generators"].values()
    units = [add_unit(model, g, unit, hours) for g, unit in enumerate(thermal)]
    for t in range(hours):
        free = [
            sum(u[f"power_output_{end}"][t] for u in renewable) for end in ("maximum", "minimum")
        ]
        output, reserve = ([term for unit in units for term in unit[t][k]] for k in (0, 1))
        model.row(f"demand[{t}]", output, *(case["demand"][t] - power for power in free))
        model.row(f"reserve[{t}]", reserve, case["reserves"][t])
    model.write(path)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    outcome = work()
    return time.process_time() - start, outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    if not given.out.exists():
        with (gzip.open if given.case.suffix == ".gz" else open)(given.case, "rt") as file:
            write_commitment(json.load(file), given.out)
    with tempfile.TemporaryDirectory() as folder:  # Loading code is timed for neither.
        ld.families.GeneralizedAssignment.generate(3, 9).write(small := Path(folder, "small.mps"))
        ld.Model.read(small)
    highs = highspy.Highs()
    highs.silent()
    seconds, _ = timed(lambda: highs.readModel(str(given.out)))
    print(f"{given.out.stat().st_size / 1e6:.0f} MB, {highs.getNumNz():,} nonzeros")
    print(f"HiGHS reads it in {seconds:.1f} s of CPU")
    for how, relax in (("patterns", ["demand*", "reserve*"]), ("detection", None)):
        seconds, notes = timed(lambda relax=relax: ld.Model.read(given.out, relax=relax).notes)  # type: ignore[misc]
        print(f"Model.read with {how}: {seconds:.1f} s. {' '.join(notes)}")


if __name__ == "__main__":
    main()
