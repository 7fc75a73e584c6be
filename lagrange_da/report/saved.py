"""A run as one JSON object, and back. docs/results.md describes the format."""

import json
import math
import sys
from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ROWS, Floats, within_limit
from lagrange_da.core.counted import MAX_SPELLED, Counted, Patterns
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Labels
from lagrange_da.core.oracle import Rows
from lagrange_da.core.rows import RowGroup, RowValues
from lagrange_da.formats.numbers import read_bytes
from lagrange_da.model.layout import Form, Layout
from lagrange_da.report.plain import loaded_key, plain_keys, plain_scalar, plain_solution
from lagrange_da.report.rows import Use
from lagrange_da.report.run_data import Kind, Record, RunData, as_other, finite, held, vector_layout

FORMAT = 3  # 2 adds "generated", and 3 "patterns"; a run is written in the first that holds it
SAMPLES = 100  # of each of three kinds, from a longer history
MAX_AXES = 32  # of a group of rows
STATUSES = ("optimal", "feasible", "infeasible", "unbounded", "unknown")


def to_dict(result: RunData) -> dict[str, Any]:
    """See `Result.to_dict`."""
    names = "status stop sense objective bound root_bound gap rounds nodes seconds dual_converged"
    notes = [*map(str, result.notes)]
    own = _plain_answer(result, notes)
    others = [{"objective": each.objective, **_plain_answer(each, [])} for each in result.others]
    history = _thinned(result.history)
    # Two runs that can be repeated differ only in `seconds` and in those of the history.
    untimed: dict[str, Any] = {"seconds": None} if result.repeatable else {}
    return {
        "format": 3 if "patterns" in own else 1 if result.generated is None else 2,
        **{name: _field(getattr(result, name)) for name in names.split()},
        "rule": result.rule,
        "root_exact": bool(result.root_exact),
        "multipliers": result.multipliers.tolist(),
        **own,
        **(
            {}
            if result.use is None
            else {"lower": _numbers(result.use.lower), "upper": _numbers(result.use.upper)}
        ),
        **({"others": others} if others else {}),
        **({"cause": result.cause} if result.cause else {}),
        **({} if result.direction is None else {"direction": plain_solution(result.direction)}),
        **_plain_blocks(result),
        "notes": notes,
        "searches": [{k: _field(v) for k, v in (row | untimed).items()} for row in result.credit],
        "rows": [
            {"name": str(g.name), "shape": [*map(int, g.shape)], "keys": plain_keys(g.keys)}
            for g in result.multipliers.groups
        ],
        **({} if result.generated is None else {"generated": _plain_rows(result.generated)}),
        "history": [[int(record.round), *map(finite, record[1:])] for record in history],
    }


def _plain_answer(result: RunData, notes: list[str]) -> dict[str, Any]:
    """The fields that each of the `others` has of its own."""
    given = held(result)
    try:
        solution = None if isinstance(given, Counted) else plain_solution(given)
    except (ValueError, RecursionError) as error:
        solution = None
        notes.append(f"The solution was left out, since JSON cannot hold it: {error}")
    array = solution is not None and isinstance(given, np.ndarray)
    fields = {"solution": solution, "solution_is_array": array}
    if isinstance(given, Counted):
        fields["patterns"] = [
            [
                [int(n), *(a.tolist() for a in (x.nonzero()[0], x[x != 0]))]
                for n, x in zip(*own, strict=True)
            ]
            for own in given.blocks
        ]
    if (use := result.use) is not None and result.objective is not None:
        fields["usage"] = _numbers(use.usage)
        fields |= {} if use.missed is None else {"missed": _numbers(use.missed)}
    return fields


def _numbers(values: Floats) -> list[float | None]:
    return np.where(np.isfinite(values), values + 0.0, None).tolist()  # type: ignore[call-overload]


def _plain_blocks(result: RunData) -> dict[str, Any]:
    if not (layout := vector_layout(result)) or not layout.telling:
        return {}
    return {
        "blocks": [
            {
                "name": str(name),
                "copies": copies,
                "shape": [*map(int, shape)],
                "labels": [*map(plain_keys, axes)],
            }
            for name, copies, shape, axes in layout.forms
        ]
    }


def _plain_rows(rows: Rows) -> dict[str, Any]:
    matrix = rows.matrix
    spans = map(slice, matrix.indptr, matrix.indptr[1:])
    return {
        "size": matrix.shape[1],
        "rows": [
            [finite(low), finite(high), matrix.indices[span].tolist(), matrix.data[span].tolist()]
            for low, high, span in zip(rows.lower, rows.upper, spans, strict=True)
        ],
    }


def _field(value: Any) -> Any:
    value = plain_scalar(value)
    return finite(value) if isinstance(value, float) else value


def _thinned(history: list[Record]) -> list[Record]:
    """Rounds at even steps, at growing steps, and where the solution improved."""
    count = len(history)
    if count <= 3 * SAMPLES:
        return history
    better = [i for i in range(1, count) if history[i].objective != history[i - 1].objective]
    even, early = np.linspace(1, count, SAMPLES), np.geomspace(1, count, SAMPLES)
    kept = {round(place) - 1 for place in (*even, *early)} | {*better[-SAMPLES:]}
    return [history[i] for i in sorted(kept)]


def load(path: str | PathLike[str], kind: type[Kind]) -> Kind:
    """See `Result.load`."""
    data = read_bytes(path)
    try:
        run = json.loads(data)
        if not isinstance(run, dict) or not _count(run.get("format")) or not run["format"]:
            raise ValueError("it has no 'format' number")
        if run["format"] <= FORMAT:
            return _result(run, kind)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is cut off, or is not a saved run: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a saved run: {error}") from None
    raise InputError(
        f"{path} has format {run['format']}, and this version reads up to format {FORMAT}; "
        "upgrade lagrange-da"
    )


def _number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max


def _count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _optional(value: Any) -> bool:
    return value is None or _number(value)


def _each(fits: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda values: isinstance(values, list) and all(map(fits, values))


def _record(row: Any) -> bool:
    return _each(_optional)(row) and len(row) == 6 and _count(row[0]) and _number(row[1])


def _group(group: Any) -> bool:
    match group:
        case {"name": str(), "shape": shape, "keys": list() | None as keys}:
            sound = _each(_count)(shape) and len(shape) <= MAX_AXES and max([0, *shape]) <= MAX_ROWS
            return sound and (keys is None or len(keys) == math.prod(shape))
    return False


def _block(block: Any) -> bool:
    match block:
        case {"name": str(), "copies": copies, "shape": shape, "labels": list(labels)} if (
            _count(copies) and _each(_count)(shape) and len(shape) == len(labels) <= MAX_AXES
        ):
            pairs = zip(labels, shape, strict=True)
            return all(own is None or (type(own) is list and len(own) == n) for own, n in pairs)
    return False


def _form(block: dict[str, Any]) -> Form:
    axes = tuple(Labels(map(loaded_key, own)) if own else None for own in block["labels"])
    return Form(block["name"], block["copies"], tuple(block["shape"]), axes)


def _search(row: Any) -> bool:
    match row:
        case {"search": str(), "seconds": seconds, "solutions": a, "bounds": b, "nodes": c}:
            return _optional(seconds) and all(map(_count, (a, b, c)))
    return False


def _generated(given: Any, most: int) -> Rows:
    def sound(row: Any) -> bool:
        match row:
            case [low, high, columns, values] if _each(_count)(columns) and _each(_number)(values):
                inside = len(columns) == len(values) and max(columns, default=0) < given["size"]
                return inside and _optional(low) and _optional(high)
        return False

    match given:
        case {"size": size, "rows": rows} if (
            _count(size) and _each(sound)(rows) and 0 < len(rows) <= most
        ):
            lower, upper, columns, values = zip(*rows, strict=True)
            arrays = np.concatenate(values) * 1.0, np.concatenate(columns).astype(int)
            matrix = sp.csr_array((*arrays, np.cumsum([0, *map(len, columns)])), (len(rows), size))
            sides = ((lower, -np.inf), (upper, np.inf))
            return Rows(matrix, *(np.nan_to_num(np.array(s, float), nan=far) for s, far in sides))
    raise ValueError("'generated' must hold a size, and limits, columns and values for each row")


def _other(given: Any) -> bool:
    return isinstance(given, dict) and _number(given.get("objective")) and "solution" in given


def _patterns(given: Any, form: Form) -> Patterns:
    def sound(row: Any) -> bool:
        match row:
            case [count, places, values] if _each(_count)(places) and _each(_number)(values):
                inside = len(places) == len(values) and max(places, default=-1) < form.size
                return inside and _count(count) and count > 0
        return False

    if not _each(sound)(given) or sum(row[0] for row in given) != form.copies:
        raise ValueError(
            f"the 'patterns' of {form.name} must be counts, places and values that fit it"
        )
    within_limit(len(given) * form.size, MAX_SPELLED, "values in its patterns")
    rows = np.zeros((len(given), form.size))
    for row, (_, places, values) in zip(rows, given, strict=True):
        row[places] = values
    return Patterns(np.array([row[0] for row in given]), rows)


def _answer(run: dict[str, Any], own: dict[str, Any], rows: int) -> dict[str, Any]:
    """The inverse of `_plain_answer`."""

    def per_row(fields: dict[str, Any], name: str, missing: float) -> Floats:
        given = fields.get(name, [None] * rows)
        if not _each(_optional)(given) or len(given) != rows:
            raise ValueError(f"{name!r} must have a number or null for each multiplier")
        values = np.array(given, float)
        return np.where(np.isnan(values), missing, values)

    solution, use = own["solution"], None
    if own.get("solution_is_array") is True and solution is not None:
        solution = np.array(solution)
    if "patterns" in own:
        blocks, patterns = run.get("blocks", []), own["patterns"]
        if not isinstance(patterns, list) or not 0 < len(patterns) == len(blocks):
            raise ValueError("'patterns' must have a list for each of the 'blocks'")
        solution = Counted(map(_patterns, patterns, map(_form, blocks)))
    if "lower" in run:
        sides = per_row(run, "lower", -np.inf), per_row(run, "upper", np.inf)
        missed = per_row(own, "missed", 0.0) if "missed" in own else None
        use = Use(*sides, per_row(own, "usage", np.nan), missed)
    return {"solution": solution, "use": use}


def _result(run: dict[str, Any], kind: type[Kind]) -> Kind:
    def field(name: str, fits: Callable[[Any], bool], wanted: str, *default: Any) -> Any:
        if name not in run and not default:
            raise ValueError(f"it has no {name!r}")
        if name in run and not fits(run[name]):
            raise ValueError(f"{name!r} must be {wanted}")
        return run.get(name, *default)

    def flag(name: str, default: bool) -> Any:
        return field(name, lambda value: isinstance(value, bool), "true or false", default)

    status = field("status", STATUSES.__contains__, f"one of {', '.join(STATUSES)}")
    prices = field("multipliers", _each(_number), "a list of finite numbers")
    groups, size = [], 0
    for group in field("rows", _each(_group), "a list of names, shapes and keys", []):
        keys = group["keys"] and [loaded_key(key) for key in group["keys"]]
        groups.append(RowGroup(group["name"], size, tuple(group["shape"]), keys))
        size += math.prod(group["shape"])
    if "rows" in run and size != len(prices):
        raise ValueError(f"it has {size} rows but {len(prices)} multipliers")
    field("solution", lambda _: True, "anything")
    flag("solution_is_array", False)
    others = field("others", _each(_other), "a list of objectives and solutions", [])
    blocks = field("blocks", _each(_block), "a list of names, copies, shapes and labels", [])
    direction = field(
        "direction", lambda d: isinstance(d, dict) or _each(_number)(d), "numbers", None
    )
    history = field("history", _each(_record), "a list of rounds with six numbers each", [])
    result = kind(
        status=status,
        stop=field("stop", lambda value: isinstance(value, str | None), "a text or null"),
        sense=field("sense", ("min", "max").__contains__, "min or max"),
        objective=finite(field("objective", _optional, "a finite number or null")),
        bound=finite(field("bound", _optional, "a finite number or null")),
        root_bound=finite(field("root_bound", _optional, "a finite number or null")),
        rounds=field("rounds", _count, "a whole number"),
        nodes=field("nodes", _count, "a whole number"),
        seconds=field("seconds", _number, "a number"),
        multipliers=RowValues(prices, groups),
        **_answer(run, run, len(prices)),
        _layout=Layout.of([*map(_form, blocks)]),
        history=[Record(*row) for row in history],
        dual_converged=flag("dual_converged", False),
        notes=field("notes", _each(lambda note: isinstance(note, str)), "a list of texts", []),
        direction=np.array(direction) if isinstance(direction, list) else direction,
        credit=field("searches", _each(_search), "a list of names, seconds and counts", []),
        rule=field("rule", lambda value: isinstance(value, str | None), "a text or null", None),
        root_exact=flag("root_exact", True),
        stated_gap=field("gap", _optional, "a finite number or null", None),
        generated=_generated(run["generated"], len(prices)) if "generated" in run else None,
        cause=field("cause", lambda value: isinstance(value, str), "a text", None),
    )
    result.others = [
        as_other(result, objective=float(each["objective"]), **_answer(run, each, len(prices)))
        for each in others
    ]
    return result
