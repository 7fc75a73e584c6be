"""Damaged files give a result or an `InputError`, and huge sizes are refused before any work.

LAGRANGE_DA_FUZZ=2000 tries that many mutations of each file. A case depends only on the file's
name and its number, so a failure can be repeated.
"""

import gzip
import io
import json
import os
import random
import re
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, script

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
ALL_SIZES = SIZES | {"allocation": (4, 3, 2, 2), "facility": (4, 2)}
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
TIME = "TIME m\nPERIODS\n x a one\n z b two\nENDATA\n"
STOCH = """STOCH m
SCENARIOS DISCRETE
 SC dry ROOT 0.25 two
 RHS b 2 link 6
 z o 5
 SC wet dry 0.75 two
 w link 2
 UP B z 2
ENDATA
"""
TSP = "NAME: t\nTYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: "
POINTS = "\nNODE_COORD_SECTION\n1 0 0\n2 30 40\n3 10.4 2\n4 7 25\nEOF\n"
TRIANGLE = "EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n3 5 4\n6 2\n7\nEOF\n"
CUSTOMERS = "name,x,y,demand,weight\na,0,0,2,1\nb,3,4,1,2\nc,9,1,3,1\n"
SITES = "name,latitude,longitude,fixed,capacity,status\np,1,2,5,4,open\nq,8,1,3,6,\n"
OFFERS = """unit,option,value,spend,region
a,x,0,0,n
a,y,5,2,n
b,x,1,0,s
b,y,7,3,s
c,x,0,0,n
c,y,4,1,n
"""
BESIDE = {
    "model.lp": LP,
    "two.cor": MPS,
    "two.tim": TIME,
    "two.sto": STOCH,
    "offers.csv": OFFERS,
    "towns.csv": CUSTOMERS.replace("x,y", "latitude,longitude"),
}


def flipped(data, rng):
    """The bytes with a few of them changed, lost or cut off."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.randint(0, len(data))
        rest = rng.choices([data[at + 1 :], data[at + 2 :], b""], [10, 1, 1])[0]
        data = data[:at] + rng.randbytes(1) + rest
    return data


def mutated(text, rng):
    """The text after one to three slips. Half of them only change a number, and get far."""
    if isinstance(text, bytes):
        return flipped(text, rng)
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
    solve_briefly(read(family, path, **options))


def solve_briefly(problem):
    result = ld.solve(problem, max_rounds=45, time_limit=0.03, threads=1)
    if result.solution is not None:
        assert problem.check(result.solution) in (None, pytest.approx(result.objective))


def scripted(name, path, **given):
    solve_briefly(script(name).read(path, **given))


def power_case():
    return json.dumps(script("unit_commitment").generate(2, 3), default=np.ndarray.tolist, indent=1)


def parquet():
    return pd.read_csv(io.StringIO(OFFERS)).to_parquet(compression=None)


def knapsack():
    return FAMILIES["knapsack"].generate(6, 2)


def with_lazy_rows():
    model = ld.Model("max")
    x = model.add_block(ld.Box(3), [3, 2, 2])
    model.relax(x.sum() <= 2, name="few")
    model.relax_lazily(lambda value: [x[0] + x[1] <= 1, x[0] + x[2] <= 1], name="later")
    return model


def saved_run(build, **options):
    result = ld.solve(build(), max_rounds=200, threads=1, **options)
    assert (result.generated is None) == (build is knapsack)
    run = result.to_dict()
    return json.dumps(run | {"seconds": 0.5, "history": [[1, 0.5, 9.0, 9.0, 8.0, 1.0]]}, indent=1)


def resumed(build, path):
    run, problem = ld.Result.load(path), build()
    str(run), run.to_dict(), str(ld.verify(problem, run))
    ld.solve(problem, start=run, max_rounds=3, threads=1)


def planned(path):
    for run in read_plan(path).runs:
        ld.solve(run.instance.problem(), **run.method.options | {"max_rounds": 1})


PAIRS, LIMIT = [a + b for a in "ab" for b in "xyz"], {"limits": {"use": 7}}
BUDGETS = {"spend": 4, "spend per region": 3}
TSPLIB = {"plane": "EUC_2D" + POINTS, "globe": "GEO" + POINTS, "matrix": TRIANGLE}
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
    "packed.lp.gz": (gzip.compress(LP.encode(), mtime=0), partial(solved, "mip")),
    **{name: (BESIDE[name], partial(solved, "mip")) for name in ("two.cor", "two.tim", "two.sto")},
    "offers.csv": (OFFERS, partial(solved, "allocation", limits=BUDGETS)),
    "offers.parquet": (parquet, partial(solved, "allocation", limits=BUDGETS)),
    "budgets.csv": (
        "region,spend\nn,2\ns,3\n",
        lambda path: solved(
            "allocation", path.with_name("offers.csv"), limits={"spend per region": path}
        ),
    ),
    "facility.txt": ("2 3\n9 5\n8 1\n1\n1 4\n2\n3 2\n7\n0 9\n", partial(solved, "facility")),
    "single.txt": (
        "2 4\n9 5\n8 1\n1 2 3 4\n1 4 3 2\n7 0 9 5\n",
        partial(solved, "facility", single=True),
    ),
    "graph.txt": ("4 4 2\n1 2 3\n2 3 1\n3 4 5\n4 1 2\n", partial(solved, "facility")),
    "medians.txt": ("1\n1 9\n3 2 8\n1 0 0 3\n2 4 3 5\n3 9 1 2\n", partial(solved, "facility")),
    "customers.csv": (CUSTOMERS, partial(solved, "facility", count=2)),
    "sites.csv": (SITES, lambda path: solved("facility", path.with_name("towns.csv"), sites=path)),
    **{f"{k}.tsp": (TSP + TSPLIB[k], partial(solved, "facility", count=2)) for k in TSPLIB},
    **{f"tour-{k}.tsp": (TSP + TSPLIB[k], script("held_karp").read) for k in TSPLIB},
    "power.json": (power_case, partial(scripted, "unit_commitment")),
    "lots.txt": (
        "2 3\n1\n90\n1 2 5 40\n1 1 8 30\n9 4\n0 20\n30 7\n",
        partial(scripted, "lot_sizing"),
    ),
    "network.dow": (
        "MULTIGEN.DAT:\n3 3 2\n1 2 4 9 20 1 1\n2 3 1 9 30 1 2\n1 3 7 5 10 1 3\n1 3 4\n2 3 2\n",
        partial(scripted, "network_design"),
    ),
    "rolls.txt": ("3\n10\n4 2\n7 1\n3 5\n", partial(scripted, "cutting_stock")),
    "graph.col": ("c x\np edge 4 3\ne 1 2\ne 2 3\ne 1 4\n", partial(scripted, "colouring")),
    "duties.txt": ("3 50\n0 10\n12 20\n25 40\n1 2 3\n2 3 4\n", partial(scripted, "crew", crews=2)),
    "windows.txt": (
        "A\nVEHICLE\nNUMBER CAPACITY\n2 10\nCUSTOMER\nNO. X Y DEMAND READY DUE SERVICE\n"
        "0 0 0 0 0 99 0\n1 3 4 5 0 50 2\n2 6 0 6 10 60 2\n",
        partial(scripted, "routing"),
    ),
    "loads.vrp": (
        "TYPE : CVRP\nDIMENSION : 3\nEDGE_WEIGHT_TYPE : EUC_2D\nCAPACITY : 10\nNODE_COORD_SECTION\n"
        "1 0 0\n2 3 4\n3 6 0\nDEMAND_SECTION\n1 0\n2 5\n3 6\nDEPOT_SECTION\n1\n-1\nEOF\n",
        partial(scripted, "routing"),
    ),
    "ward.txt": (
        "SECTION_HORIZON\n2\nSECTION_SHIFTS\nE,480,E\nSECTION_STAFF\nA,E=1,960,0,2,1,1,1\n"
        "SECTION_DAYS_OFF\nA,1\nSECTION_SHIFT_ON_REQUESTS\nA,0,E,2\nSECTION_SHIFT_OFF_REQUESTS\n"
        "A,1,E,1\nSECTION_COVER\n0,E,1,100,1\n1,E,1,100,1\n",
        partial(scripted, "rostering"),
    ),
    "run.json": (partial(saved_run, knapsack), partial(resumed, knapsack)),
    "lazy.json": (
        partial(saved_run, with_lazy_rows, bound_only=True),
        partial(resumed, with_lazy_rows),
    ),
    "plan.toml": (PLAN, planned),
}


def sample(name, folder):
    """The content of a file, which is written along with those that it needs."""
    source = FILES[name][0]
    text = source() if callable(source) else source
    for each, content in (BESIDE | {name: text}).items():
        (folder / each).write_bytes(content if isinstance(content, bytes) else content.encode())
    return text


@pytest.mark.filterwarnings("ignore:.*(differ only in letter case|are taken to)")
@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_a_result_or_a_message(name, tmp_path):
    text, use, path = sample(name, tmp_path), FILES[name][1], tmp_path / name
    use(path)  # Undamaged, it must be accepted.
    for case in range(CASES):
        path.write_bytes(mutated(text, random.Random(f"{name} {case}")))
        try:
            with suppress(ld.InputError):
                use(path)
        except Exception as error:
            error.add_note(f"Case {case}, left in {path}")
            raise


@pytest.mark.parametrize("word", [b"pandas_type", b'{"index_columns"', b"float64"])
def test_parquet_with_a_damaged_description_is_refused(word, tmp_path):
    import pyarrow.parquet

    whole = pyarrow.table(pd.DataFrame({"unit": [1], "value": [0.5]}))
    damaged = whole.schema.metadata[b"pandas"].replace(word, b"_" + word)
    path = tmp_path / "offers.parquet"
    pyarrow.parquet.write_table(whole.replace_schema_metadata({"pandas": damaged}), path)
    with pytest.raises(ld.InputError, match="damaged"):
        read("allocation", path)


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
    "facility": ["N 2", "2 N", "N 1 1", "2 N 1", "N\n1 1\n1 1 1", "1\n1 1\nN 1 1"],
}


@pytest.mark.parametrize("size", [4 * 10**6, 10**9, 10**19])
@pytest.mark.parametrize("family", HEADERS)
def test_a_header_that_promises_too_much_is_refused(family, size, tmp_path):
    path = tmp_path / "huge.txt"
    path.write_text(generated(family) if family in SIZES else FILES["graph.txt"][0])
    read(family, path)  # Loading kernels takes memory.
    for header in HEADERS[family]:
        path.write_text(header.replace("N", str(size)) + "\n1 1 1 1 1\n")
        assert_refused_without_memory(partial(read, family, path))


@pytest.mark.parametrize(
    "size", [30 * 10**6, 10**19, 1e300, 10**400], ids=["3e7", "1e19", "1e300", "1e400"]
)
@pytest.mark.parametrize("family", ALL_SIZES)
def test_a_generator_refuses_a_huge_size(family, size):
    small = ALL_SIZES[family][: 2 if family == "cover" else None]  # Its entries are capped.
    size *= 100 if family == "allocation" and size < 10**9 else 1  # Its limits are higher.
    for k in range(len(small)):
        sizes = *small[:k], size, *small[k + 1 :]
        assert_refused_without_memory(partial(FAMILIES[family].generate, *sizes))


@pytest.mark.skipif(sys.platform != "linux", reason="it measures memory through /proc")
def test_input_past_the_limits_is_refused_under_a_memory_cap(tmp_path):
    command = [sys.executable, ROOT / "tests" / "past_limits.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
