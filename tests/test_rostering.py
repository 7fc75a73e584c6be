"""problems/rostering.py against the rules as they are stated, by enumeration."""

import itertools

import numpy as np
import pytest
from helpers import script

import lagrange_da as ld

problem = script("rostering")
TEXT = """# A ward
SECTION_HORIZON
7

SECTION_SHIFTS
E,480,
L,600,E

SECTION_STAFF
Ana,E=7|L=1,2520,1440,4,2,2,1
Bo,E=0|L=7,2400,1200,3,1,1,0

SECTION_DAYS_OFF
Ana,3

SECTION_SHIFT_ON_REQUESTS
Ana,0,L,2
Bo,6,L,3

SECTION_SHIFT_OFF_REQUESTS
Bo,1,L,1

SECTION_COVER
""" + "".join(
    f"{day},{s},{(day + k) % 3 % 2},100,1\n" for day in range(7) for k, s in enumerate("EL")
)


def keeps(way, contract, minutes=(0, 480, 600)):
    most, least, longest, shortest, rest, weekends = contract
    runs = [(on, len([*days])) for on, days in itertools.groupby(map(bool, way))]
    return (
        least <= sum(minutes[k] for k in way) <= most
        and (2, 1) not in itertools.pairwise(way)
        and all(length <= longest for on, length in runs if on)
        and all(length >= (shortest if on else rest) for on, length in runs[1:-1])
        and sum(any(way[k : k + 2]) for k in range(5, len(way), 7)) <= weekends
    )


def read(text, folder, encoding="utf-8"):
    (folder / "ward.txt").write_bytes(text.encode(encoding))
    return problem.read(folder / "ward.txt")


@pytest.mark.parametrize(("seed", "days"), [*enumerate([6, 7, 8, 9, 13, 14, 13, 14])])
def test_an_employee_has_just_the_rosters_that_keep_the_rules(seed, days):
    rng, options = np.random.default_rng(seed), 2 + (days < 10)
    limits = rng.integers([3, 1, 1, 0], [6, 4, 4, 3]).tolist()
    contract = problem.Contract(days * 360, days * 150, *limits)
    barred = [frozenset(), frozenset(), frozenset({1})]
    ward = problem.Ward([], [0, 480, 600][:options], barred, {}, np.zeros((3, days, 1)), 0)
    found = problem.employee(ward, contract).columns(np.zeros(days * options), limit=10**6)
    ways = {way for way in itertools.product(range(options), repeat=days) if keeps(way, contract)}
    assert {tuple(x.reshape(days, -1).argmax(axis=1)) for x in found} == ways


@pytest.mark.parametrize("rare", [0, 5])
def test_a_file_is_solved_to_its_enumerated_optimum(rare, tmp_path, monkeypatch):
    monkeypatch.setitem(problem.build.__globals__, "RARE", rare)
    ways = [*itertools.product(range(3), repeat=7)]
    ana = [w for w in ways if keeps(w, (2520, 1440, 4, 2, 2, 1)) and w.count(2) < 2 and not w[3]]
    bo = [w for w in ways if keeps(w, (2400, 1200, 3, 1, 1, 0)) and 1 not in w]

    def cost(a, b):
        off = [(a[d], b[d]).count(k + 1) - (d + k) % 3 % 2 for d in range(7) for k in range(2)]
        return 2 * (a[0] != 2) + 3 * (b[6] != 2) + (b[1] == 2) + sum(max(-100 * n, n) for n in off)

    result = ld.solve(model := read(TEXT, tmp_path))
    a, b = (
        tuple(map([None, "E", "L"].index, each)) for each in problem.plan(model, result).values()
    )
    assert result.status == "optimal" and a in ana and b in bo
    assert result.objective == cost(a, b) == min(cost(a, b) for a in ana for b in bo)
    assert problem.table(problem.plan(model, result)).split("\n")[0].split() == [*"MTWTFSS"]


def test_a_file_as_windows_or_a_spreadsheet_saves_it_is_the_same(tmp_path):
    untidy = TEXT.replace(",", " , ").replace("\n", ",,\r\n")
    objectives = [ld.solve(read(text, tmp_path, "utf-8-sig")).objective for text in (TEXT, untidy)]
    assert objectives[0] == objectives[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Ana,3", "Al,3", "line 14: there is no employee 'Al'"),
        ("Ana,3", "Ana,7", "line 14: '7' must be a whole number from 0 to 6"),
        ("L,600,E", "L,600,X", "there is no shift 'X'"),
        ("Bo,E=0", "Ana,E=0", "'Ana' is listed twice"),
        ("Bo,1,L,1", "Bo,1,L", "4 fields are needed, not 3"),
        ("6,L,1,100,1\n", "", "cut off: shift 'L' has no cover on day 6"),
        ("SECTION_HORIZON", "", "SECTION_HORIZON must come first"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(old, new, message, tmp_path):
    with pytest.raises(ld.InputError, match=message):
        read(TEXT.replace(old, new), tmp_path)
