"""A classifier's data, checked by scikit-learn's conventions.

Its estimator checks look for certain phrases in the messages, and for its own exception classes.
Those are used if it is loaded, since only then can a caller be waiting for them.
"""

import math
import sys
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from lagrange_da.core.arrays import MAX_ENTRIES, Floats, floats, within_limit
from lagrange_da.core.errors import InputError
from lagrange_da.core.labels import Aligner, Labels, Role, is_labelled


class NotNumbers(InputError, TypeError):
    """The samples hold objects that are not numbers."""


def not_fitted(message: str) -> InputError:
    """An `InputError` that is also scikit-learn's `NotFittedError`."""
    if (theirs := sys.modules.get("sklearn.exceptions")) is None:
        return InputError(message)
    members = {"__reduce__": lambda self: (not_fitted, self.args)}
    return type("NotFittedError", (InputError, theirs.NotFittedError), members)(message)


def samples(X: Any, most: int = MAX_ENTRIES) -> Floats:
    """X as a dense matrix of at most so many samples."""
    try:
        X = X if sp.issparse(X) else np.asarray(X)
    except ValueError as error:
        raise InputError(f"X must be an array of numbers: {error}") from None
    if X.ndim != 2:
        raise InputError(
            f"X must have shape (samples, features), not {X.shape}. Reshape your data: "
            "`reshape(-1, 1)` gives one feature, and `reshape(1, -1)` one sample."
        )
    for length, what in zip(X.shape, ("sample", "feature"), strict=True):
        if not length:
            raise InputError(
                f"X has 0 {what}(s) (shape={X.shape}) while a minimum of 1 is required."
            )
    within_limit(X.shape[0], most, "samples")
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold real numbers")
    if sp.issparse(X):
        within_limit(math.prod(X.shape), MAX_ENTRIES, "feature values")
        X = X.toarray()
    try:
        X = np.asarray(X, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise NotNumbers(f"X must be an array of numbers: {error}") from None
    for row, column in np.argwhere(np.isnan(X))[:1]:
        raise InputError(f"X[{row}, {column}] is missing (NaN)")
    return floats(X, "X")


def columns_of(X: Any) -> Labels | None:
    """The labels of a DataFrame's columns."""
    return Labels(X.columns, Role.HINTS) if hasattr(X, "columns") else None


def check_columns(fitted: Labels | None, given: Labels | None) -> None:
    """Refuse other columns than those of the fit. Against 0, 1, 2, ... only their order counts."""
    if fitted is None or given is None or fitted == given:
        return
    if (fitted.counting or given.counting) and not fitted.permutes(given):
        return
    lines = ["The feature names should match those that were passed during fit."]
    for heading, names in (
        ("Feature names unseen at fit time:", set(given) - set(fitted)),
        ("Feature names seen at fit time, yet now missing:", set(fitted) - set(given)),
    ):
        if names:
            lines += [heading, *(f"- {name}" for name in sorted(map(str, names))[:5])]
    if len(lines) == 1:
        lines.append("Feature names must be in the same order as they were in fit.")
    raise InputError("\n".join(lines) + "\n")


def targets(y: Any, X: Any, count: int, *, warn: bool = False) -> Any:
    """y as a vector. If both have row labels, it takes the order of X's."""
    if y is None:
        raise InputError("the classifier requires y to be passed, but the target y is None")
    given = np.asarray(y)
    if given.shape not in ((count,), (count, 1)):
        raise InputError(f"y has shape {given.shape}, but X has {count} samples")
    if warn and given.ndim == 2 and (theirs := sys.modules.get("sklearn.exceptions")):
        message = "A column-vector y was passed when a 1d array was expected; it is flattened."
        warnings.warn(message, theirs.DataConversionWarning, stacklevel=3)
    if all(is_labelled(each) and hasattr(each, "axes") for each in (X, y)):
        import pandas as pd

        aligned = Aligner()
        for name, each in (("X", X), ("y", y)):
            order = aligned(pd.Series(range(count), each.index), name, "samples")
        given = given[np.asarray(order, np.int64)]
    return given.ravel()


def two_classes(y: Any) -> tuple[Any, Floats]:
    """The two classes, and 1 or -1 for each sample."""
    try:
        classes, side = np.unique(y, return_inverse=True)
    except TypeError:
        raise InputError("y mixes labels of different types, or has missing ones") from None
    if (classes != classes).any() or (y.dtype.kind == "f" and np.isinf(classes).any()):
        raise InputError("y must have two labels, and none missing (NaN) or infinite")
    found = f"y must have two labels, and has {len(classes)}: {classes[:5].tolist()}."
    if len(classes) == 1:
        raise InputError(f"{found} One cannot learn from only one class.")
    if len(classes) > 2:
        real = y.dtype.kind == "f" and (classes != np.rint(classes)).any()
        kind = " It looks continuous." if real else ""
        raise InputError(f"{found} Only binary classification is supported.{kind}")
    return classes, 2.0 * side - 1
