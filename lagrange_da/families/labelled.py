"""How the labels of a family's data reach its prices and its chosen rows."""

from typing import Any

import numpy as np

from lagrange_da.core.labels import Aligner, Labels, Role
from lagrange_da.mip.model import Model
from lagrange_da.model.constraint import Constraint


def labels_of(aligned: Aligner, axis: str) -> Labels | None:
    """The labels that an axis has got, if they say more than its positions do."""
    labels = aligned.labels.get(axis)
    telling = labels and labels.distinct and not labels.counting
    return Labels(labels, Role.NAMES) if labels and telling else None


def order_of(aligned: Aligner, index: Any, name: str, axis: str) -> Any:
    """For data that is not numbers: which of these labels goes at each place of the axis."""
    import pandas as pd

    places = pd.Series(np.arange(len(index)), pd.Index(list(index), tupleize_cols=False))
    return np.asarray(aligned(places, name, axis), np.int64)


def relax_labelled(model: Model, rows: Constraint, name: str, names: Any, labels: Any) -> None:
    """The keys are the user's `names`, or else the labels, beside which positions still work."""
    model.relax(rows, name=name, keys=names)
    if names is None and labels is not None and len(labels) == len(rows.lower):
        model.relaxed_rows[name] = model.relaxed_rows[name][0]._replace(keys=labels), rows


def by_label(labels: Any, places: Any) -> Any:
    """The labels at these places, with None for -1; or the places, if there are no labels."""
    return places if labels is None else [None if i < 0 else labels[i] for i in places.tolist()]
