"""A folder of Parquet files gives what its rows give as one table."""

import os

import dask.dataframe as dd
import pandas as pd
import pytest

import lagrange_da as ld
from lagrange_da.families import Allocation

FRAME = pd.DataFrame(
    [(unit, option, option * (unit + 1.5), option) for unit in range(6) for option in (0, 1)],
    columns=["unit", "option", "profit", "spend"],
)
BEST = 12  # the last two units


def solved(table, **options):
    problem = Allocation.from_table(table, **{"limits": {"spend": 2}} | options)
    return ld.solve(problem, threads=1).objective


def save(folder, frame, names=("0.parquet", "1.parquet"), **options):
    size = -(-len(frame) // len(names))
    for k, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        frame.iloc[k * size : (k + 1) * size].to_parquet(folder / name, **options)
    return folder


def test_every_file_is_a_part_but_for_markers(tmp_path):
    save(tmp_path, FRAME, ["a.parquet", "b.parquet.gzip", "more/000_0", "_d.PARQUET"])
    for name in ("_SUCCESS", "_metadata", ".a.parquet.crc"):
        (tmp_path / name).write_text("x")
    assert solved(tmp_path) == BEST
    (tmp_path / "late.csv").write_text("unit,option,profit,spend\n9,1,99,1\n")
    with pytest.raises(ld.InputError, match="late.csv.*Move it"):
        solved(tmp_path)


def test_sub_folders_give_columns(tmp_path):
    FRAME.assign(zone=["a/b"] * 6 + ["7"] * 6).to_parquet(
        tmp_path, partition_cols=["zone", "option"]
    )
    assert solved(tmp_path, limits={"spend per zone": {"a/b": 1, 7: 0}}) == 3.5


def test_the_unit_may_be_the_index(tmp_path):
    indexed = FRAME.set_index("unit")
    assert solved(save(tmp_path, indexed)) == solved(dd.from_pandas(indexed, 2)) == BEST
    single = pd.DataFrame({"profit": [1.0, 5, 7, 2], "spend": 1}).rename_axis("unit")
    assert solved(save(tmp_path, single), optional=True) == BEST


def test_the_first_files_types_do_not_round_the_others(tmp_path):
    FRAME[::2].astype(int).to_parquet(tmp_path / "0.parquet")
    FRAME[1::2].assign(profit=FRAME.profit + 0.25).to_parquet(tmp_path / "1.parquet")
    assert solved(tmp_path) == BEST + 0.5


def test_names_are_compared_across_files(tmp_path):
    frame = pd.DataFrame({"unit": ["Ana", "ana"], "option": [0, 1], "profit": [5, 7], "spend": 1})
    with pytest.raises(ld.InputError, match="'Ana' and 'ana'"):
        solved(save(tmp_path, frame))
    assert solved(tmp_path, exact_names=True) == 12
    assert solved(save(tmp_path, frame.assign(unit=["Ana", "Ana "]))) == 7
    save(tmp_path, frame.assign(unit=[0, 1], zone=["North", "north"]))
    with pytest.raises(ld.InputError, match="'North' and 'north'"):
        solved(tmp_path, limits={"spend per zone": 1})


def test_a_total_of_all_files_is_refused(tmp_path):
    frame = FRAME.astype({"unit": str})
    frame.loc[len(frame)] = "Total", 0, FRAME.profit.sum(), 6
    with pytest.raises(ld.InputError, match="row of totals"):
        solved(save(tmp_path, frame))


def test_a_file_that_has_changed_is_refused(tmp_path):
    problem = Allocation.from_table(save(tmp_path, FRAME), limits={"spend": 2})
    solution = ld.solve(problem, threads=1).solution
    os.utime(tmp_path / "1.parquet", (1, 1))
    with pytest.raises(ld.InputError, match="1.parquet was changed"):
        problem.chosen(solution).compute()
