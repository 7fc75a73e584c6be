"""The public `Model`, with the constructors that import one, and the kinds that they return."""

from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_da.core.arrays import Floats
from lagrange_da.mip.decomposed import Decomposed
from lagrange_da.model.expression import Expression
from lagrange_da.model.model import BaseModel
from lagrange_da.model.revision import stated_objective


class Model(BaseModel):
    """A problem that would be easy, block by block, but for its relaxed rows.

    sense: "min" or "max".
    constant: added to every objective value.
    integer_objective: promises that every solution's objective is an integer, so that bounds may be
        rounded. With ready-made oracles this is seen from the costs.

    The model's vector holds the blocks' variables in the order they were added, with the copies
    of a block one after another. A ready-made family is a subclass that overrides `decode`,
    `encode`, `check`, `initial_prices` or `searches`.
    """

    @staticmethod
    def read(
        path: str | PathLike[str],
        *,
        relax: str | Sequence[str] | None = None,
        dec: str | PathLike[str] | None = None,
        sense: str | None = None,
        oracles: Sequence[tuple[Any, Any]] | None = None,
    ) -> "Model":
        """From an MPS, LP or SMPS file. A solution is `{name: value}` for the nonzero variables.

        relax: the names of the rows to price, as patterns such as "demand_*" or "cap[*]".
        dec: a GCG `.dec` file that says so instead. With neither, the rows are detected.
        sense: replaces the file's own, for an MPS file that does not state it.
        oracles: pairs of an oracle and, in its order, the names of all variables of a block that
            it is to solve. Each is first tried against the block's rows.
        """
        from lagrange_da.mip.imported import from_file

        return from_file(ImportedModel, path, relax, dec, sense, oracles)

    @staticmethod
    def from_ortools(
        model: Any,
        *,
        relax: str | Sequence[str] | None = None,
        oracles: Sequence[tuple[Any, Any]] | None = None,
    ) -> "Model":
        """Like `read`, from a linear pywraplp, model_builder, MathOpt or CP-SAT model."""
        from lagrange_da.mip.imported import from_ortools

        return from_ortools(ImportedModel, model, relax, oracles)

    @staticmethod
    def from_pyomo(model: Any, relax: Any = None, *, oracles: Any = None) -> "Model":
        """Like `read`, from a linear Pyomo model, whose `Block`s guide the decomposition.

        relax: constraints, alone or indexed, or patterns on their names.
        oracles: `(oracle, variables)` pairs, each of which gives a block your own oracle.
        """
        from lagrange_da.mip.in_memory import from_library

        return from_library(ImportedModel, "pyomo", model, relax, oracles)[0]

    @staticmethod
    def from_pulp(problem: Any, relax: Any = None, *, oracles: Any = None) -> "Model":
        """Like `from_pyomo`, from a PuLP problem."""
        from lagrange_da.mip.in_memory import from_library

        return from_library(ImportedModel, "pulp", problem, relax, oracles)[0]

    @staticmethod
    def from_scenarios(
        models: "Sequence[Model] | Mapping[Hashable, Model]",
        probabilities: ArrayLike | None = None,
        shared: Any = (),
    ) -> "Model":
        """The expected objective of some scenarios, which must agree on the first stage.

        models: one for each scenario, with the first stage's variables and costs in each.
        probabilities: by default all alike.
        shared: for each model, the expression of those variables. For models that were read or
            imported: their names, or patterns; all other names then get `@` and their scenario.
        """
        from lagrange_da.mip.imported import named_scenarios, scenario_arguments
        from lagrange_da.mip.scenarios import join

        given, weights, listed = scenario_arguments(models, probabilities, shared)
        if len(listed) != len(given) or not all(isinstance(each, Expression) for each in listed):
            return named_scenarios(ImportedModel, given, weights, listed)
        each = list(given.values())
        plain = all(type(model).check is Model.check for model in each)
        joined = Model(each[0].sense) if plain else Checked(each, weights)
        join(joined, given, weights, listed)
        return joined


class ImportedModel(Decomposed, Model):
    """A decomposed MIP, as the constructors of `Model` return it."""


class Checked(Model):
    """Joined scenarios, of which some have a `check` of their own."""

    family_delegates = ("check",)

    def __init__(self, models: Sequence[BaseModel], weights: Floats) -> None:
        super().__init__(models[0].sense)
        self._scenarios, self._weights = models, weights

    def check(self, solution: Any) -> float | None:
        ends = np.cumsum([model.size for model in self._scenarios])
        pairs = zip(self._scenarios, np.split(self.encode(solution), ends[:-1]), strict=True)
        stated = [stated_objective(model, model.decode(x)) for model, x in pairs]
        return None if None in stated else float(self._weights @ np.array(stated))
