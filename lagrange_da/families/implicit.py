"""A family that is solved straight from its data, and written out as blocks only on demand."""

from typing import TYPE_CHECKING, Any

from lagrange_da.families.base import Family
from lagrange_da.families.sealed import (
    check_added_rows,
    has_additions,
    refuse_to_write_additions,
    seal,
)

WRITTEN = {"blocks": list, "size": int, "relaxed_rows": dict, "block_starts": dict}
HOOKS = "decode", "encode", "check", "initial_prices", "searches"


class Implicit(Family):
    """Once its blocks or rows are asked for, or a subclass overrides one of the `HOOKS`, it is
    solved as the ordinary `Model` that they make."""

    def __init__(self, sense: str) -> None:
        super().__init__(sense)
        self._forget_blocks()

    def _forget_blocks(self) -> None:
        for name in WRITTEN:
            del vars(self)[name]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in WRITTEN or "sense" not in vars(self):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            vars(self).update({each: kind() for each, kind in WRITTEN.items()})
            try:
                self.family_blocks()
            except BaseException:
                self._forget_blocks()
                raise
            seal(self)
            return vars(self)[name]

    def family_blocks(self) -> None:
        """Add the blocks and the rows."""
        raise NotImplementedError

    def family_contents(self) -> tuple:
        """All of the data, for the keys of experiments."""
        raise NotImplementedError

    @property
    def outgrown(self) -> bool:
        return "blocks" in vars(self) and has_additions(self)

    @property
    def direct(self) -> bool:
        ours = all(getattr(self, name).__module__.startswith("lagrange_da.") for name in HOOKS)
        return ours and not ("blocks" in vars(self) or self.constant or self.integer_objective)

    def add_block(self, *given: Any, **named: Any) -> Any:
        self.blocks  # noqa: B018
        return super().add_block(*given, **named)

    def check_additions(self, solution: Any) -> None:
        if self.outgrown:
            check_added_rows(self, solution)

    def refuse_additions(self) -> None:
        if self.outgrown:
            refuse_to_write_additions(self)
