"""What a run returns."""

from os import PathLike
from typing import Any

from lagrange_da.report.run_data import RunData, has_vector


class Result(RunData):
    """The outcome of a run, in the problem's own sense and units. What is missing is None.

    status: what was proved: "optimal", "feasible", "infeasible", "unbounded" or "unknown".
    stop: why the run ended: "gap", "exhausted", "infeasible", "unbounded", "dual_converged",
        "stalled", "time_limit", "round_limit", "callback" or "interrupted"; None meanwhile.
    objective, solution: the best solution that passed a check against the original problem.
    bound: the best proven bound, after branching and rounding.
    root_bound, multipliers: the unrounded dual value at exactly these prices, one per row.
        A price is in objective per unit of usage; `multipliers[name, key]` finds one.
    rounds: calls of the oracles on the entire problem. nodes: restricted problems priced.
    seconds: of the solve, without reading or compiling. history: a `Record` per round.
    dual_converged: whether `root_bound` is proved to be the best that any prices give.
    cause: of an infeasible run: the leading rows of its proof, or the block that has no solution.
    others: with `solutions=k`, the next best distinct solutions as results, the best first.
    notes: what the log said about this run.
    rule: the name of the rule that moved the prices; for the default, "bundle" or "dual-averaging".
    direction: of an unbounded problem: `solution` plus any integer times it is a solution too.
    generated: the rows of `relax_lazily` that have a price, which are the last of `multipliers`:
        `(matrix, lower, upper)` over the model's vector, where a block's first copy stands for all.
    """

    def solution_table(self) -> Any:
        """The solution as a DataFrame. For a model's vector it has `block`, `copy`, `key` and
        `value` of each nonzero; for an imported model, `variable` and `value`. A family's `chosen`
        gives the rows of your own table."""
        from lagrange_da.report.frames import solution_table

        return solution_table(self, loaded=not has_vector(self))

    def price_table(self) -> Any:
        """A DataFrame of the relaxed `rows`, each one's `key`, `multiplier` and `shadow_price`; its
        `usage` in the best solution, its `lower` and `upper` limit, and the `slack` to the nearer.
        With soft rows, `missed` says by how much each is, and its slack is then negative."""
        from lagrange_da.report.frames import price_table

        return price_table(self)

    def _repr_html_(self) -> str:
        from lagrange_da.report.frames import html

        return html(self)

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Draw both bounds and the gap over time. Returns the figure, and saves it to `path`."""
        from lagrange_da.report.plots import plot_run

        return plot_run(self.history, self.sense, f"{self.status} ({self.stop})", path)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints and `save` writes. A long history is thinned."""
        from lagrange_da.report.saved import to_dict

        return to_dict(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the run as JSON. An older file is replaced in one step, or left as it was."""
        from lagrange_da.report.autosave import Autosave

        Autosave(path).replace(self)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Result":
        """A saved run, as it was written: `verify` checks it. It has no model to read values by."""
        from lagrange_da.report.saved import load

        return load(path, Result)
