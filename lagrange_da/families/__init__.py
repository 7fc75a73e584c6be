"""Ready-made problems. Each is a `Model` with a reader, a checker and a generator.

They, and the protocol for problems whose variables are not written out, are imported on first
use, so that the command line can list them quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

CLASSES = {  # by its sub-package, which is also its name on the command line, each family's class
    "gap": "GeneralizedAssignment",
    "path": "ConstrainedPath",
    "assignment": "ConstrainedAssignment",
    "knapsack": "MultidimensionalKnapsack",
    "cover": "SetCover",
    "allocation": "Allocation",
    "facility": "FacilityLocation",
}
PROTOCOL = {  # each name's module
    "Implicit": "implicit",
    "Pricer": "pricer",
    "Answer": "pricer",
    "Rounds": "rounds",
    "run_rounds": "adapter",
}

if TYPE_CHECKING:  # the same names, for editors and type checkers
    from lagrange_da.families.adapter import run_rounds as run_rounds
    from lagrange_da.families.allocation.model import Allocation as Allocation
    from lagrange_da.families.assignment.model import ConstrainedAssignment as ConstrainedAssignment
    from lagrange_da.families.cover.model import SetCover as SetCover
    from lagrange_da.families.facility.model import FacilityLocation as FacilityLocation
    from lagrange_da.families.gap.model import GeneralizedAssignment as GeneralizedAssignment
    from lagrange_da.families.implicit import Implicit as Implicit
    from lagrange_da.families.knapsack.model import (
        MultidimensionalKnapsack as MultidimensionalKnapsack,
    )
    from lagrange_da.families.path.model import ConstrainedPath as ConstrainedPath
    from lagrange_da.families.pricer import Answer as Answer
    from lagrange_da.families.pricer import Pricer as Pricer
    from lagrange_da.families.rounds import Rounds as Rounds
else:
    __all__ = sorted([*CLASSES.values(), *PROTOCOL])

    def __getattr__(name: str) -> Any:
        if name in PROTOCOL:
            return getattr(import_module(f"{__name__}.{PROTOCOL[name]}"), name)
        for kind, family in CLASSES.items():
            if name in (kind, family):
                package = import_module(f"{__name__}.{kind}")
                return package if name == kind else getattr(package, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, *CLASSES]
