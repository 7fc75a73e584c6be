"""The rules by name."""

from typing import Any

from lagrange_da.core.errors import InputError, unknown
from lagrange_da.dual.rules.baselines import Polyak, Subgradient, Volume
from lagrange_da.dual.rules.dual_averaging import DualAveraging
from lagrange_da.dual.rules.one_lambda import OneLambda
from lagrange_da.dual.rules.untuned import bundle_pays

RULES = {
    "auto": DualAveraging(weights="auto"),
    "dual-averaging": DualAveraging(),
    "bundle": DualAveraging(weights="qp"),
    "subgradient": Subgradient(),
    "polyak": Polyak(),
    "volume": Volume(),
    "one-lambda": OneLambda(secant=True, best_row=True),
    "bisection": OneLambda(),
    "secant": OneLambda(secant=True),
    "coordinate": OneLambda(sweep=True),
}
SYNONYMS = {None: "auto", "restarted": "dual-averaging"}


def as_rule(rule: Any) -> Any:
    """The rule that a name, or None, stands for."""
    if rule is None or isinstance(rule, str):
        if (name := SYNONYMS.get(rule, rule)) not in RULES:
            raise unknown("rule", rule, RULES)
        return RULES[str(name)]
    if isinstance(rule, type) or not (hasattr(rule, "start") or callable(rule)):
        raise InputError(f"a rule is a name, a function or an object with `start`, not {rule!r}")
    return rule


def suited(rule: Any, rows: int, work: float | None) -> Any:
    """For "auto", the bundle or dual averaging, whichever is faster; any other as it is.

    work: of a round, if that is known.
    """
    if type(rule) is not DualAveraging or rule != RULES["auto"]:
        return rule
    return RULES["bundle" if bundle_pays(rows, work) else "dual-averaging"]


def name_of(rule: Any) -> str:
    """As `rule=` takes it, or else the name of the rule's function or class."""
    if isinstance(rule, OneLambda) and rule.chooses_rows:
        return "OneLambda"
    same = (name for name, each in RULES.items() if type(each) is type(rule) and each == rule)
    return next(same, None) or str(getattr(rule, "__name__", type(rule).__name__))
