"""Models that were written for another solver."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate
from typing import Any

import numpy as np

from lagrange_da.core.arrays import Flags, Floats
from lagrange_da.core.errors import InputError, unknown
from lagrange_da.formats.dec import read_dec
from lagrange_da.formats.mip import read_mip
from lagrange_da.formats.numbers import FilePath
from lagrange_da.formats.ortools import read_ortools
from lagrange_da.formats.smps import is_smps, read_smps
from lagrange_da.mip.decomposed import Decomposed, Imported
from lagrange_da.mip.detection import with_lazy_links
from lagrange_da.mip.own_oracles import Given
from lagrange_da.mip.scenarios import extensive_form, from_smps, weights_of, with_fixed
from lagrange_da.model.expression import Expression
from lagrange_da.model.model import BaseModel

Patterns = str | Sequence[str] | None
WRAPPED = re.compile(r"[cr]_[elu]_(.*)_|(.*)_[lr]hs")  # a row's name, by Pyomo and by OR-Tools
BRACKETS = str.maketrans("[]()", "____")  # as PuLP writes them


def from_file(
    kind: type[Imported],
    path: FilePath,
    relax: Patterns,
    dec: FilePath | None,
    sense: str | None,
    oracles: Given | None = None,
) -> Imported:
    """See `Model.read`."""
    if relax is not None and dec is not None:
        raise InputError("relax and dec both say which rows to relax; give one of them")
    if is_smps(path):
        if relax is not None or dec is not None or oracles:
            raise InputError(
                "in SMPS the scenarios' agreement is relaxed; leave out relax and dec, and oracles"
            )
        return from_smps(kind, read_smps(path), sense)
    mip = read_mip(path)
    relaxed, part = (matching(relax, mip.row_names), None) if dec is None else read_dec(dec, mip)
    if relaxed is not None and dec is None:
        relaxed = with_lazy_links(mip, relaxed)
    model = kind(mip if sense is None else mip._replace(sense=sense), relaxed, part, oracles)
    if model.sense != mip.sense:
        model.notes.append(f"The sense is {sense}, as asked; the file alone means {mip.sense}.")
    return model


def from_ortools(
    kind: type[Imported], model: Any, relax: Patterns, oracles: Given | None = None
) -> Imported:
    """See `Model.from_ortools`."""
    mip = read_ortools(model)
    return kind(mip, matching(relax, mip.row_names), oracles=oracles)


def scenario_arguments(
    given: Any, probabilities: Any, shared: Any
) -> tuple[dict[Any, BaseModel], Floats, Any]:
    """Those of `Model.from_scenarios`, checked: models by label, weights, what is shared."""
    models = dict(given.items() if isinstance(given, Mapping) else enumerate(given))
    if not models or not all(isinstance(each, BaseModel) for each in models.values()):
        raise InputError("from_scenarios needs a list or a dict of models")
    if len({model.sense for model in models.values()}) > 1:
        raise InputError("some scenarios minimise, and others maximise")
    weights = weights_of(_by_label(probabilities, models, "probability"), len(models))
    listed: Any = (
        [shared] if isinstance(shared, str | Expression) else _by_label(shared, models, "shared")
    )
    return models, weights, listed


def named_scenarios(kind: type[Imported], models: dict, weights: Floats, listed: Any) -> Imported:
    """Imported scenarios that share the variables of these names."""
    mips = {k: m.mip for k, m in models.items() if isinstance(m, Decomposed) and m.as_read}
    if len(mips) < len(models) or not listed or not all(isinstance(each, str) for each in listed):
        raise InputError("shared needs an expression for each model, or names in imported ones")
    names = [*dict.fromkeys(name for k, m in mips.items() for name in (*m.names, *models[k].fixed))]
    chosen = [*itertools.compress(names, matching(listed, names, "variable"))]  # type: ignore[arg-type]
    for k, model in models.items():
        mips[k] = with_fixed(mips[k], {v: model.fixed[v] for v in chosen if v in model.fixed})
    return extensive_form(kind, mips, weights, chosen)


def _by_label(values: Any, models: dict, what: str) -> Any:
    if not hasattr(values, "items"):
        return list(values) if isinstance(values, Iterable) else values
    for label in (label for label in models if label not in values):
        raise InputError(f"scenario {label} has no {what}")
    for label in (label for label, _ in values.items() if label not in models):
        raise InputError(f"{what} is given for scenario {label}, which has no model")
    return [values[label] for label in models]


def matching(patterns: Patterns, names: list[str], kind: str = "row") -> Flags | None:
    """Per name, whether a pattern matches it. Each pattern must match some."""
    if patterns is None:
        return None
    several = isinstance(patterns, Iterable) and not isinstance(patterns, str)
    listed = list(patterns) if several else [patterns]
    if not listed:
        raise InputError("relax is empty; name some rows, or leave it out to have them detected")
    number, chosen = {name: i for i, name in enumerate(names)}, np.zeros(len(names), bool)
    inner = [
        m[1] or m[2] or ""
        if name.endswith(("_", "hs")) and (m := WRAPPED.fullmatch(name))
        else name
        for name in names
    ]
    plain = "\0".join(inner).translate(BRACKETS).split("\0")[: len(inner)]
    for pattern in listed:
        if not isinstance(pattern, str):
            raise InputError(f"relax takes rows' names or patterns, not {type(pattern).__name__}")
        if pattern in number:
            chosen[number[pattern]] = True
            continue
        # The first reading that fits: brackets as text, as a set of characters, as any brackets.
        readings = [(pattern.replace("[", "[[]"), names, inner), (pattern, names, inner)]
        repeated = pattern.replace("[", "[[]") + "#[0-9]*"  # A repeated name has its index added.
        for reading, *spellings in [
            *readings,
            (pattern.translate(BRACKETS), plain),
            (repeated, names),
        ]:
            fits = re.compile(translate(str(reading))).match
            found = [i for each in spellings for i, name in enumerate(each) if fits(name)]
            if found:
                chosen[found] = True
                break
        else:
            stems = dict.fromkeys(re.sub(r"(?<=.)[\d\[(].*", "*", name) for name in inner)
            raise unknown(f"{kind} that matches", pattern, names if len(names) <= 12 else stems)
    return chosen
