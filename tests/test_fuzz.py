"""Damaged files give a result or an `InputError`, and huge sizes are refused before any work.

LAGRANGE_DA_FUZZ=2000 tries that many mutations of each file. A case depends only on the file's
name and its number, so a failure can be repeated.
"""

import io
import json
import os
import random
import re
import tracemalloc
from contextlib import suppress
from functools import partial

import pytest

import lagrange_da as ld
from lagrange_da.experiments.plan import read_plan
from lagrange_da.families.registry import FAMILIES, read

CASES = int(os.environ.get("LAGRANGE_DA_FUZZ", "24"))
NUMBERS = ["0", "1", "2", "7", "-1", "-0", "0.5", "1e-9", "1e-320", "1e9", "1e20", "-1e20"]
NUMBERS += ["2147483648", "9007199254740993", "1e30", "1e999", "nan", "inf", "-inf", "9" * 5000]
WORDS = ["", " ", "\n", "\r", "\0", ",", ";", '"', "[", "]", "@@9@", "é", "²", "٣", "1,5", "1_0"]
VALUES = ["true", "null", "[]", "{}", '""', '"x"', "[[1], 2]", '["x"]', "[" * 2000 + "]" * 2000]
TOKEN = re.compile(r'"[^"\n]*"|\[[^\[\]\n]*\]|[\w.+-]+')
NUMBER = re.compile(r"(?<![\w.])-?\d[\d.]*")

SIZES = {
    "gap": (2, 5),
    "knapsack": (6, 2),
    "assignment": (3,),
    "path": (2, 3, 2),
    "cover": (4, 6, 2),
}
LP = """Maximize
 o: 2 x[1] + 3 y + 4 z + w + 7
Subject To
 a: x[1] + 2 y <= 4
 b: 3 z - w >= 1
 link: x[1] + y + 2 z + w = 5
Bounds
 0 <= z <= 3
 -1 <= w <= 6
Binary
 y
General
 x[1] z
End
"""
MPS = """NAME m
OBJSENSE
 MAX
ROWS
 N o
 L a
 G b
 E link
COLUMNS
 M 'MARKER' 'INTORG'
 x o 2 a 1
 x link 1
 y o 3 a 2
 z o 4 b 3
 M 'MARKER' 'INTEND'
 w b -1 link 1
RHS
 R a 4 o -7
 R b 1 link 5
RANGES
 R a 3
BOUNDS
 UP B x 4
 BV B y
 UP B z 3
 LO B w -1
ENDATA
"""
PLAN = """title = "t"
tolerance = 0.01
seeds = [0, 1]
[solve]
max_rounds = 3
gap = 0.1
[[instances]]
family = "gap"
generate = { agents = 2, jobs = [3, 4], kind = "C" }
[[instances]]
family = "knapsack"
generate = { items = 4, resources = 2, tightness = 0.5 }
[[instances]]
name = "i"
family = "mip"
files = ["model.lp"]
relax = "link"
sense = "max"
[[methods]]
name = "m"
rule = "subgradient"
bound_only = true
"""


def mutated(text, rng):
    """The text after one to three slips. Half of them only change a number, and get far."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        kind, at = rng.randrange(12), rng.randint(0, len(text))
        found = list((NUMBER if kind < 6 else TOKEN).finditer(text))
        if kind < 9 and found:
            others = [each[0] for each in found]
            token, pool = (
                rng.choice(found),
                NUMBERS if kind < 6 else (WORDS, VALUES, others)[kind - 6],
            )
            text = text[: token.start()] + rng.choice(pool) + text[token.end() :]
        elif kind == 9:
            lines = text.split("\n")
            i = rng.randrange(len(lines))
            lines[i : i + 1] = rng.choice([[], [lines[i]] * 2, [rng.choice(lines)]])
            text = "\n".join(lines)
        elif kind == 10:
            text = text[:at] + rng.choice([*WORDS, "\udcff"]) + text[at + rng.randrange(3) :]
        else:
            text = text[:at]
    return text.encode(errors="surrogateescape")


def generated(family):
    file = io.StringIO()
    FAMILIES[family].generate(*SIZES[family]).write(file)
    return file.getvalue()


def table(header, ends, delimiter=","):
    rng = random.Random(0)
    rows = [[*each, str(rng.randint(1, 9)), str(rng.randint(1, 4))] for each in ends]
    return "".join(delimiter.join(row) + "\n" for row in [header.split(), *rows])


def solved(family, path, **options):
    problem = read(family, path, **options)
    result = ld.solve(problem, max_rounds=45, time_limit=0.03, threads=1)
    if result.solution is not None:
        assert problem.check(result.solution) == pytest.approx(result.objective)


def saved_run():
    result = ld.solve(FAMILIES["knapsack"].generate(6, 2), max_rounds=200, threads=1)
    run = result.to_dict()
    return json.dumps(run | {"seconds": 0.5, "history": [[1, 0.5, 9.0, 9.0, 8.0, 1.0]]}, indent=1)


def resumed(path):
    run, problem = ld.Result.load(path), FAMILIES["knapsack"].generate(6, 2)
    str(run), run.to_dict(), str(ld.verify(problem, run))
    ld.solve(problem, start=run, max_rounds=3, threads=1)


def planned(path):
    for run in read_plan(path).runs:
        ld.solve(run.instance.problem(), **run.method.options | {"max_rounds": 1})


PAIRS, LIMIT = [a + b for a in "ab" for b in "xyz"], {"limits": {"use": 7}}
FILES = {
    **{f"{kind}.txt": (partial(generated, kind), partial(solved, kind)) for kind in SIZES},
    "counted.txt": (lambda: "2\n" + 2 * generated("gap"), partial(solved, "gap", instance=2)),
    "rail.txt": ("3 4\n2 2 1 2\n1 1 3\n3 2 2 3\n1 1 1\n", partial(solved, "cover")),
    "gap.csv": (table("agent job cost use", PAIRS), partial(solved, "gap", **LIMIT)),
    "pairs.csv": (table("row column cost use", PAIRS, ";"), partial(solved, "assignment", **LIMIT)),
    "items.csv": (table("item profit use", "abcdef"), partial(solved, "knapsack", **LIMIT)),
    "arcs.csv": (
        table("from to cost use", ["sa", "sb", "ab", "ba", "at", "bt"]),
        partial(solved, "path", source="s", target="t", **LIMIT),
    ),
    "damaged.lp": (LP, partial(solved, "mip")),
    "damaged.mps": (MPS, partial(solved, "mip")),
    "blocks.dec": (
        "PRESOLVED 0\nNBLOCKS 2\nBLOCK 1\na\nBLOCK 2\nb\nMASTERCONSS\nlink\n",
        lambda path: solved("mip", path.with_name("model.lp"), dec=path),
    ),
    "run.json": (saved_run, resumed),
    "plan.toml": (PLAN, planned),
}


@pytest.mark.filterwarnings("ignore:.*differ only in letter case")
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_a_result_or_a_message(name, tmp_path):
    (source, use), path = FILES[name], tmp_path / name
    text = source() if callable(source) else source
    (tmp_path / "model.lp").write_text(LP)
    path.write_text(text)
    use(path)  # Undamaged, it must be accepted.
    for case in range(CASES):
        path.write_bytes(mutated(text, random.Random(f"{name} {case}")))
        try:
            with suppress(ld.InputError):
                use(path)
        except Exception as error:
            error.add_note(f"Case {case}, left in {path}")
            raise


@pytest.mark.parametrize("key", ["files", "dec"])
@pytest.mark.parametrize("name", ["a" * 5000, "\0"], ids=["long", "null"])
def test_a_plan_may_name_a_file_that_cannot_exist(key, name, tmp_path):
    (path := tmp_path / "model.lp").write_text(LP)
    with pytest.raises(ld.InputError, match=r"cannot read|no file"):
        read_plan({"instances": [{"family": "mip", "files": str(path), key: name}]})


def assert_refused_without_memory(action):
    tracemalloc.start()
    try:
        with pytest.raises(ld.InputError, match="limit|ends too soon"):
            action()
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


HEADERS = {
    "gap": ["N 2", "2 N", "N\n1 1"],
    "knapsack": ["N 2 0", "2 N 0", "N\n1 1 0"],
    "assignment": ["3 N N N"],
    "path": ["N 1 1", "2 N 1", "2 1 N"],
    "cover": ["N 2", "2 N"],
}


@pytest.mark.parametrize("size", [4 * 10**6, 10**9, 10**19])
@pytest.mark.parametrize("family", HEADERS)
def test_a_header_that_promises_too_much_is_refused(family, size, tmp_path):
    path = tmp_path / "huge.txt"
    path.write_text(generated(family))
    read(family, path)  # Loading kernels takes memory.
    for header in HEADERS[family]:
        path.write_text(header.replace("N", str(size)) + "\n1 1 1 1 1\n")
        assert_refused_without_memory(partial(read, family, path))


@pytest.mark.parametrize(
    "size", [30 * 10**6, 10**19, 1e300, 10**400], ids=["3e7", "1e19", "1e300", "1e400"]
)
@pytest.mark.parametrize("family", SIZES)
def test_a_generator_refuses_a_huge_size(family, size):
    small = SIZES[family][:2] if family == "cover" else SIZES[family]  # Its entries are capped.
    for k in range(len(small)):
        sizes = *small[:k], size, *small[k + 1 :]
        assert_refused_without_memory(partial(FAMILIES[family].generate, *sizes))
