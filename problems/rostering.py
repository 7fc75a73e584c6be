"""Nurse rostering: each employee's weeks are a dynamic program, and the cover rows are soft.

    python rostering.py [FILE]

A file is in the format of Curtois and Qu: comma-separated sections, with `#` comments.
"""

import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import lagrange_da as ld

RARE, ARCS = 5, 300_000  # the largest cap on a shift that a state counts, and its diagram's size


class Contract(NamedTuple):
    most_minutes: int
    least_minutes: int
    longest_run: int
    shortest_run: int
    shortest_rest: int
    weekends: int


class Ward(NamedTuple):
    """Option 0 of a day is to have it off, and option k is the k-th shift.

    minutes, barred: per option, its length, and the options that may not follow it.
    staff: by name, a `Contract`, the most of each option, and the cost of each day's options.
    cover: shape (3, days, shifts): the need, and what each person under and over it costs.
    constant: the weight of all requests to work, which the costs pay back.
    """

    shifts: list
    minutes: list
    barred: list
    staff: dict
    cover: np.ndarray
    constant: int


def employee(ward, contract, rare=None, allowed=0):
    """The state: what may not follow, the days on (or, negative, off), the minutes and weekends
    worked, and how many more of the `rare` shift are allowed."""
    most, least, longest, shortest, rest, weekends = contract
    days, minutes, barred = ward.cover.shape[1], ward.minutes, ward.barred
    cycles = (divmod(n, longest + max(rest, 1)) for n in range(days - 1, -1, -1))
    left = [(full * longest + min(more, longest)) * max(minutes) for full, more in cycles]
    ample = [weekends - (days + 1) // 7 + day // 7 for day in range(days)]  # So few cannot bind.

    def step(day, state, option):
        bars, run, worked, spent, spare = state
        worked, spare = worked + minutes[option], spare - (option == rare)
        if option in bars or spare < 0 or worked > most or worked + left[day] < least:
            return None
        spent = max(spent, ample[day])
        if not option:  # A run from the first day may be short.
            short, run = 0 < run < min(shortest, day), max(min(run, 0) - 1, -rest)
            return None if short else (barred[0], run, worked, spent, spare)
        spent += day % 7 == 5 or (day % 7 == 6 and run <= 0)
        if run >= longest or 0 < -run < min(rest, day) or spent > weekends:
            return None
        return barred[option], max(run, 0) + 1, worked, spent, spare

    return ld.DynamicProgram((days, len(minutes)), (barred[0], 0, 0, 0, allowed), step)


def build(ward):
    model, cover = ld.Model(constant=ward.constant), 0
    rules = cache(partial(employee, ward))  # Employees with the same rules share a diagram.
    for name, (contract, most, cost) in ward.staff.items():
        capped = (most > 0) & (most < len(cost)) & (most * ward.minutes < contract.most_minutes)
        # A count in the state gives a better bound than a row, but multiplies the diagram's size.
        oracle, rare = rules(contract), int(np.where(capped, most, np.inf).argmin())
        if capped[rare] and most[rare] <= RARE and (most[rare] + 1) * oracle.arcs <= ARCS:
            oracle, capped[rare] = rules(contract, rare, int(most[rare])), False
        x = model.add_block(oracle, np.where(most > 0, cost, np.inf), name=name)
        cover += x[:, 1:]
        if capped.any():
            model.relax(x[:, capped].sum(axis=0) <= most[capped], name=f"shifts of {name}")
    need, *penalty = ward.cover
    model.relax(cover == need, name="cover", penalty=tuple(penalty))
    model.shifts = [None, *ward.shifts]
    return model


SECTIONS = [
    "HORIZON",
    "SHIFTS",
    "STAFF",
    "DAYS_OFF",
    "SHIFT_ON_REQUESTS",
    "SHIFT_OFF_REQUESTS",
    "COVER",
]


class Line(NamedTuple):
    """A line's fields, each read with an error that says where it stands."""

    place: str
    fields: list

    def fault(self, text):
        return ld.InputError(f"{self.place}: {text}")

    def take(self, count):
        if len(self.fields) != count:
            raise self.fault(f"{count} fields are needed, not {len(self.fields)}")
        return self.fields

    def number(self, word, below=10**9):
        digits = "0" if word == "-0" else word
        if not (digits.isdecimal() and len(digits) < 10 and int(digits) < below):
            raise self.fault(f"{word[:20]!r} must be a whole number from 0 to {below - 1:,}")
        return int(digits)

    def find(self, word, known, kind):
        if word not in known:
            raise self.fault(f"there is no {kind} {word[:20]!r}")
        return known[word]

    def new(self, word, known):
        if word in known:
            raise self.fault(f"{word!r} is listed twice")
        return word


def sections(path):
    found, lines = {}, None
    for k, text in enumerate(Path(path).read_text("utf-8-sig", "replace").splitlines(), 1):
        fields = [each.strip() for each in text.partition("#")[0].rstrip(", \t").split(",")]
        line = Line(f"{path}, line {k}", fields)
        if (name := fields[0].removeprefix("SECTION_")) != fields[0]:
            line.find(name, dict.fromkeys(SECTIONS), "section")
            lines = found[line.new(name, found)] = []
        elif any(fields) and lines is None:
            raise line.fault("SECTION_HORIZON must come first")
        elif any(fields):
            lines.append(line)
    for name in ("HORIZON", "SHIFTS", "STAFF", "COVER"):
        if not found.get(name):
            raise ld.InputError(f"{path} is cut off, or has nothing under SECTION_{name}")
    return [found.get(name, []) for name in SECTIONS]


def parse(path):
    horizon, shifts, people, days_off, on, off, needs = sections(path)
    days, option, staff = horizon[0].number(*horizon[0].take(1), 1000), {}, {}
    minutes, barred = [0], [frozenset()]
    for line in shifts:
        option[line.new(line.fields[0], option)] = len(option) + 1
    for line in shifts:
        _, length, *others = line.take(2 if len(line.fields) < 3 else 3)
        names = (each.strip() for text in others for each in text.split("|"))
        minutes.append(line.number(length))
        barred.append(frozenset(line.find(name, option, "shift") for name in names))
    for line in people:
        (name, caps, *limits), most = line.take(8), np.full(len(minutes), days)
        for shift, _, cap in (each.partition("=") for each in caps.split("|") if each):
            most[line.find(shift.strip(), option, "shift")] = line.number(cap.strip())
        contract = Contract(*map(line.number, limits))
        staff[line.new(name, staff)] = contract, most, np.zeros((days, len(minutes)))
    for line in days_off:
        cost = line.find(line.fields[0], staff, "employee")[2]
        cost[[line.number(day, days) for day in line.fields[1:]], 1:] = np.inf
    constant = 0
    for sign, line in [(-1, line) for line in on] + [(1, line) for line in off]:
        name, day, shift, weight = line.take(4)
        place = line.number(day, days), line.find(shift, option, "shift")
        line.find(name, staff, "employee")[2][place] += sign * line.number(weight)
        constant += (sign < 0) * line.number(weight)
    cover = np.full((3, days, len(option)), -1)
    for line in needs:
        day, shift, *values = line.take(5)
        own = cover[:, line.number(day, days), line.find(shift, option, "shift") - 1]
        if own[0] >= 0:
            raise line.fault("this shift's cover is listed twice")
        own[:] = [*map(line.number, values)]
    for day, k in np.argwhere(cover[0] < 0)[:1]:
        raise ld.InputError(f"{path} is cut off: shift {[*option][k]!r} has no cover on day {day}")
    return Ward([*option], minutes, barred, staff, cover, constant)


def read(path):
    return build(parse(path))


def generate(people=12, days=14, seed=0):
    rng, staff = np.random.default_rng(seed), {}
    for k in range(people):
        cost = rng.integers(1, 4, (days, 4)) * (rng.random((days, 4)) < 0.1) * [0.0, 1, 1, 1]
        cost[rng.integers(days), 1:] = np.inf
        contract = Contract(days * 310, days * 240, 5, 2, 2, days // 14)
        staff[f"nurse {k + 1}"] = contract, np.array([days, days, days, days // 4]), cost
    need = rng.integers(people // 6, people // 4 + 1, (days, 3))
    barred = [frozenset(each) for each in ((), (), (1,), (1, 2))]
    cover = np.array([need, 0 * need + 100, 0 * need + 1])
    return Ward(["E", "L", "N"], [0, 480, 480, 480], barred, staff, cover, 0)


def plan(model, result):
    """By employee, each day's shift, or None for a day off."""
    chosen = {block.name: result.value(block).argmax(axis=1) for block in model.blocks}
    return {name: [model.shifts[k] for k in options] for name, options in chosen.items()}


def table(roster):
    rows = [[name, *(shift or "." for shift in shifts)] for name, shifts in roster.items()]
    rows.insert(0, ["", *("MTWTFSS"[day % 7] for day in range(len(rows[0]) - 1))])
    rows = [[cell if cell.isprintable() else ascii(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(" ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def main(path=None, seconds=10):
    model = read(path) if path else build(generate())
    result = ld.solve(model, time_limit=seconds)
    if result.objective is not None:
        print(table(plan(model, result)))
    print(result)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (ld.InputError, OSError) as error:
        sys.exit(str(error))
