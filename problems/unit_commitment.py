"""Unit commitment: which generators run in which hour, and what power is worth in that hour.

The model is that of pglib-uc (Knueven, Ostrowski and Watson). Demand and reserve are priced; all
else, ramps included, is kept exactly in a dynamic program for each unit.

    python problems/unit_commitment.py [CASE.json]
"""

import gzip
import json
import sys
import zlib

import numpy as np

import lagrange_da as ld

TINY = 1e-7  # MW
MOST_HOURS = 100_000  # in a unit's times
MOST_BYTES = 1 << 28
TIMES = "time_up_minimum", "time_down_minimum", "time_up_t0", "time_down_t0"


# A convex, piecewise-linear cost of the output is its first n corners: f[0] the MW, f[1] the cost.
def corner(f, n, at):
    """Add a corner, if that lies between two. Each of these returns the new n."""
    for i in range(1, n):
        if f[0, i - 1] + TINY < at < f[0, i] - TINY:
            for k in range(n, i, -1):
                f[0, k], f[1, k] = f[0, k - 1], f[1, k - 1]
            share = (at - f[0, i - 1]) / (f[0, i] - f[0, i - 1])
            f[0, i], f[1, i] = at, f[1, i - 1] + share * (f[1, i] - f[1, i - 1])
            return n + 1
    return n


def within(f, n, low, high):
    n, kept = corner(f, corner(f, n, low), high), 0
    for i in range(n):
        if low - TINY <= f[0, i] <= high + TINY:
            f[0, kept], f[1, kept] = f[0, i], f[1, i]
            kept += 1
    return kept


def add(f, n, at, value, left, right):
    """Add the function that has this value at `at`, and these slopes on either side."""
    n = corner(f, n, at) if left != right else n
    for i in range(n):
        f[1, i] += value + (f[0, i] - at) * (left if f[0, i] < at else right)
    return n


def lowest(f, n):
    best = 0
    for i in range(1, n):
        best = i if f[1, i] < f[1, best] else best
    return best


def hour(f, n, t, most, last, costs, lower, upper, rise, fall, kinks):
    """From the least cost by the output before hour t, to that by the output in it. Also returns
    the best output before it. `most` is what the unit can offer now."""
    hours = len(costs) // 3
    p, q = hours + t, 2 * hours + t
    most = min(most, upper[q])
    n = within(f, n, lower[q] - rise, np.inf) if lower[q] <= most + TINY else 0
    if not n:
        return 0, 0.0
    if costs[q] < 0:  # It offers all that it can ramp up to.
        n = add(f, n, most - rise, costs[q] * most, costs[q], 0.0)
    best = lowest(f, n)
    before = f[0, best]
    for i in range(n, -1, -1):
        k = i - (i > best)
        f[0, i], f[1, i] = f[0, k] + (rise if i > best else -fall), f[1, k]
    n = within(f, n + 1, lower[p], min(upper[p], most, fall if last else np.inf))
    n = add(f, n, 0.0, costs[t], costs[p], costs[p])
    for k in range(len(kinks)):
        n = add(f, n, kinks[k, 0], 0.0, 0.0, kinks[k, 1])
    return (add(f, n, lower[q], costs[q] * lower[q], 0.0, costs[q]) if costs[q] > 0 else n), before


def unit(costs, lower, upper, x, limits, kinks, start_cost, up_time, was_on, was_for, corners):
    """x is three rows: on or off; the output above the minimum; that output plus the reserve."""
    hours, (span, rise, fall, at_start, at_stop, output) = len(x) // 3, limits[:6]
    f, g, shapes = np.empty((2, corners)), np.empty((2, corners)), np.empty((hours, 2, corners))
    sizes, ending = np.zeros(hours, np.int64), np.full(hours + 1, np.inf)
    may_rest = np.array(
        [lower[t] + lower[hours + t] + lower[2 * hours + t] <= TINY for t in range(hours)] + [True]
    )
    # stop[e]: the least cost with a run that ends before hour e; it began at began[e].
    stop, began, rested = np.full(hours + 1, np.inf), np.full(hours + 1, -1), np.full(hours + 1, -1)
    if was_on and was_for >= up_time and output <= min(fall, at_stop) + TINY:
        stop[0] = 0.0
    for s in range(-1 if was_on else 0, hours + 1):  # -1 is the run that is under way
        entry = 0.0 if s < 0 else np.inf
        for e in range(s, -2, -1):  # The rest before it began at e, or -1 before the first hour.
            off = s - e if e >= 0 else s + was_for
            cost = stop[e] if e >= 0 else np.inf if was_on else 0.0
            cost += 0.0 if s == hours else start_cost[min(off, len(start_cost) - 1)]
            if cost < entry:
                entry, rested[s] = cost, e
            if e > 0 and not may_rest[e - 1]:
                break
        if s == hours or entry == np.inf:
            continue
        f[0, 0], f[1, 0], n = output if s < 0 else 0.0, entry, 1
        for t in range(max(s, 0), hours):
            most, m, n = at_start if t == s else span, 0, n * (upper[t] > 0)
            if n and may_rest[t + 1]:
                for i in range(n):
                    g[0, i], g[1, i] = f[0, i], f[1, i]
                last = t + 1 < hours
                top = min(most, at_stop) if last else most
                m = hour(g, n, t, top, last, costs, lower, upper, rise, fall, kinks)[0]
            ending[t + 1] = g[1, lowest(g, m)] if m else np.inf
            n = hour(f, n, t, most, False, costs, lower, upper, rise, fall, kinks)[0] if n else 0
            if not n:
                ending[t + 2 :], sizes[t:] = np.inf, 0
                break
            # Once the cost has the shape that it had for the last start, all later hours agree too.
            same, shift = n == sizes[t], f[1, 0] - shapes[t, 1, 0]
            for i in range(n):
                same = (
                    same
                    and abs(f[0, i] - shapes[t, 0, i]) + abs(f[1, i] - shift - shapes[t, 1, i])
                    < 1e-8
                )
                shapes[t, 0, i], shapes[t, 1, i] = f[0, i], f[1, i]
            sizes[t] = n
            if same:
                for later in range(t + 1, hours):
                    ending[later + 1] += shift
                    for i in range(sizes[later]):
                        shapes[later, 1, i] += shift
                break
        for e in range(max(s, 0) + 1, hours + 1):
            if ending[e] < stop[e] and (e == hours or (e + was_for if s < 0 else e - s) >= up_time):
                stop[e], began[e] = ending[e], s

    end, before = rested[hours], np.empty(hours)
    while end > 0 and entry < np.inf:  # Go through each chosen run again, for its outputs.
        s = began[end]
        f[0, 0], f[1, 0], n = output if s < 0 else 0.0, 0.0, 1
        for t in range(max(s, 0), end):
            last = t + 1 == end < hours
            x[2 * hours + t] = min(at_start if t == s else span, at_stop if last else span)
            n, before[t] = hour(
                f, n, t, x[2 * hours + t], last, costs, lower, upper, rise, fall, kinks
            )
        power = f[0, lowest(f, n)]
        for t in range(end - 1, max(s, 0) - 1, -1):
            p, q, earlier = (
                hours + t,
                2 * hours + t,
                min(max(before[t], power - rise), power + fall),
            )
            offer = min(x[q], upper[q], earlier + rise) if costs[q] <= 0 else power
            x[t], x[p], x[q], power = 1, power, max(offer, power, lower[q]), earlier
        end = rested[s] if s >= 0 else 0
    return entry


def add_unit(model, name, given, hours):
    least, was_on = given["power_output_minimum"], bool(given["unit_on_t0"])
    span = given["power_output_maximum"] - least
    mw, cost = np.array(
        [[each["mw"] - least, each["cost"]] for each in given["piecewise_production"]]
    ).T
    slopes = np.diff(cost) / np.diff(mw) if len(mw) > 1 else np.zeros(1)
    lags, prices = np.array([[each["lag"], each["cost"]] for each in given["startup"]]).T
    down = max(given["time_down_minimum"], 1)
    off = np.arange(max(lags.max(), down) + 1)
    start_cost = np.where(off < down, np.inf, prices[(lags.searchsorted(off, "right") - 1).clip(0)])
    ramps = given["ramp_up_limit"], given["ramp_down_limit"]
    ends = (min(given[f"ramp_{end}_limit"] - least, span) for end in ("startup", "shutdown"))
    limits = np.array([span, *ramps, *ends, given["power_output_t0"] - least], float)
    kinks = np.column_stack([mw[1:-1], np.diff(slopes).clip(0)])
    was_for = int(given["time_up_t0" if was_on else "time_down_t0"])
    corners = (len(kinks) + 6) * int(min(hours, 2 + span / max(min(ramps), TINY)) + 1)
    data = limits, kinks, start_cost, int(given["time_up_minimum"]), was_on, was_for, corners
    rows = np.ones((3, hours))
    lower, upper, whole = (
        rows * np.c_[each] for each in ([given["must_run"], 0, 0], [1, span, span], [1, 0, 0])
    )
    oracle = ld.Compiled(unit, (3, hours), data, lower, upper, whole)
    on, above, offered = model.add_block(oracle, rows * np.c_[[cost[0], slopes[0], 0]], name=name)
    return least * on + above, offered - above


def build(case):
    model, hours = ld.Model(), case["time_periods"]
    units = [add_unit(model, *each, hours) for each in case["thermal_generators"].items()]
    green = case["renewable_generators"].values()
    low, high = (
        sum((np.array(g[f"power_output_{end}"]) for g in green), 0.0)
        for end in ("minimum", "maximum")
    )
    demand = np.array(case["demand"])
    model.relax(sum(output for output, _ in units).between(demand - high, demand - low), "demand")
    model.relax(sum(reserve for _, reserve in units) >= case["reserves"], "reserve")
    return model


def number(text):
    if not abs(value := float(text)) <= 1e12:
        raise ValueError(f"{text[:30]} is not within ±1e12")
    return int(value) if value.is_integer() else value


def check_unit(name, given):
    """Refuse what the dynamic program takes for granted."""
    lags = [each["lag"] for each in given["startup"]]
    mw, cost = np.array([[p["mw"], p["cost"]] for p in given["piecewise_production"]], float).T
    slopes = np.diff(cost) / np.diff(mw).clip(TINY)
    ends = given["power_output_minimum"], given["power_output_maximum"]
    times = [*lags, *map(given.__getitem__, TIMES)]
    ramps = [given[f"ramp_{way}_limit"] for way in ("up", "down", "startup", "shutdown")]
    for holds, need in [
        (all(t % 1 == 0 <= t <= MOST_HOURS for t in times), f"whole times up to {MOST_HOURS:,}"),
        (lags == sorted(lags), "its start-up lags in order"),
        (min(ramps) >= 0, "ramps of at least 0"),
        (given["must_run"] in (0, 1) and given["unit_on_t0"] in (0, 1), "flags of 0 or 1"),
        (
            (np.diff(mw) > TINY).all() and np.allclose([mw[0], mw[-1]], ends, atol=0.01),
            "cost points that rise from its least output to its most",
        ),
        ((np.diff(slopes) >= -1e-6 * (1 + abs(slopes[1:]))).all(), "a convex cost"),
    ]:
        if not holds:
            raise ValueError(f"{name} needs {need}")


def read(path):
    """From a file of pglib-uc. Each thermal unit is a block; renewables make up the rest."""
    try:
        with (gzip.open if str(path).endswith(".gz") else open)(path, "rb") as file:
            if len(data := file.read(MOST_BYTES + 1)) > MOST_BYTES:
                raise ValueError(f"the limit is {MOST_BYTES:,} bytes")
        case = json.loads(data, parse_int=number, parse_float=number, parse_constant=number)
        if not len(case["demand"]) == len(case["reserves"]) == case["time_periods"]:
            raise ValueError("each of the time_periods needs a demand and a reserve")
        for each in case["thermal_generators"].items():
            check_unit(*each)
        return build(case)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        RecursionError,
        gzip.BadGzipFile,
        zlib.error,
    ) as error:
        raise ld.InputError(f"{path} is cut off, or is no case of pglib-uc: {error!r}") from None


def generate(units, hours, seed=0):
    rng, fleet = np.random.default_rng(seed), {}
    for k in range(units):
        most, fuel, on = int(rng.integers(5, 30)) * 10, rng.uniform(15, 60), int(k % 2 == 0)
        least, up, down = 0.4 * most, *rng.integers(1, 5, 2).tolist()
        fleet[f"unit {k}"] = {
            "power_output_minimum": least,
            "power_output_maximum": most,
            **{f"ramp_{way}_limit": most * rng.uniform(0.15, 0.7) for way in ("up", "down")},
            **{f"ramp_{end}_limit": most * rng.uniform(0.5, 1) for end in ("startup", "shutdown")},
            **dict(zip(TIMES, (up, down, 2 * on, 3 * (1 - on)), strict=True)),
            "unit_on_t0": on,
            "power_output_t0": on * 0.6 * most,
            "must_run": 0,
            "startup": [{"lag": down + 2 * n, "cost": most * (3 + 4 * n)} for n in range(2)],
            "piecewise_production": [
                {"mw": s * most, "cost": fuel * most * (0.1 + s**1.3)} for s in (0.4, 0.7, 1)
            ],
        }
    total = sum(each["power_output_maximum"] for each in fleet.values())
    demand = total * (0.52 - 0.18 * np.cos(2 * np.pi * np.arange(hours) / max(hours, 12)))
    wind = {
        "power_output_minimum": 0 * demand,
        "power_output_maximum": 0.2 * rng.random(hours) * demand,
    }
    fleets = {"thermal_generators": fleet, "renewable_generators": {"wind": wind}}
    return {"time_periods": hours, "demand": demand, "reserves": 0.05 * demand, **fleets}


def main(model, seconds=3):
    result = ld.solve(model, time_limit=seconds)
    print(result, "\nhour   price  generators")
    for t, price in enumerate(
        result.shadow_prices["demand"] if result.solution is not None else ()
    ):
        running = "".join(".#"[int(result.value(block[0, t]))] for block in model.blocks[:80])
        print(f"{t:4} {price:7.2f}  {running}")


if __name__ == "__main__":
    try:
        main(read(sys.argv[1]), 60) if sys.argv[1:] else main(build(generate(20, 24)))
    except (ld.InputError, OSError) as error:
        sys.exit(f"error: {error}")
