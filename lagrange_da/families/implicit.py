"""A problem that is solved straight from its data, and written out as blocks only on demand."""

import copy
from typing import TYPE_CHECKING, Any, Self

from lagrange_da.core.errors import InputError
from lagrange_da.families.adapter import ImplicitInstance
from lagrange_da.families.pricer import Pricer
from lagrange_da.families.sealed import Sealed, changed, has_additions, seal
from lagrange_da.model.stated import Changes, Stated
from lagrange_da.model.written import Written

WRITTEN = {"blocks": list, "size": int, "relaxed_rows": dict, "block_starts": dict}
HOOKS = "decode", "encode", "check", "initial_prices", "searches"


class Implicit(Sealed):
    """A problem whose variables are not written out. A subclass gives `family_pricer`, and a
    `check` that returns a solution's objective or raises an `InputError`.

    It is solved as the ordinary `Model` of `family_blocks` once its blocks or rows are asked for,
    or if a further subclass overrides `decode`, `encode`, `check`, `initial_prices` or `searches`.
    Of these, only `check` counts until then.
    """

    def __init__(self, sense: str = "min") -> None:
        super().__init__(sense)
        self._sense = sense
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

    def family_pricer(self, threads: int, executor: Any) -> Pricer | None:
        """A new `Pricer` for a run with these options of `solve`; None to use the blocks."""
        raise InputError(f"{type(self).__name__} needs the method `family_pricer`")

    def family_blocks(self) -> None:
        """Optional: write the problem out with `add_block` and `relax`, the pricer's rows first."""
        raise InputError(
            f"that needs the variables written out, and {type(self).__name__} has no method "
            "`family_blocks`"
        )

    def family_instance(self, threads: int, executor: Any) -> ImplicitInstance | None:
        if self.sense != self._sense:
            raise changed(self, "`sense`")
        pricer = self.family_pricer(threads, executor) if self.direct else None
        if pricer is not None and not isinstance(pricer, Pricer):
            raise InputError(f"family_pricer must return a Pricer, not {type(pricer).__name__}")
        return None if pricer is None else ImplicitInstance(pricer)

    def family_written(self) -> Self:
        """The same problem with its blocks. This one is not made to keep them."""
        twin = self if "blocks" in vars(self) else copy.copy(self)
        twin.blocks  # noqa: B018
        return twin

    def family_limits(self) -> list[Stated]:
        return Sealed.family_limits(self.family_written())

    def family_revised(self, changes: Changes, costs: Any) -> Self:
        return Sealed.family_revised(self.family_written(), changes, costs)

    def family_mip(self) -> Written:
        return Sealed.family_mip(self.family_written())

    def family_outlined(self) -> list[Stated]:
        """The limits, as far as they are known without any work."""
        return []

    @property
    def outgrown(self) -> bool:
        return "blocks" in vars(self) and has_additions(self)

    @property
    def direct(self) -> bool:
        owner = next(kind for kind in type(self).__mro__ if "family_pricer" in vars(kind))
        known = all(
            name not in vars(self) and getattr(type(self), name) is getattr(owner, name, None)
            for name in HOOKS
        )
        asked = "blocks" in vars(self) or self.constant or self.integer_objective
        return owner is Implicit or (known and not asked)

    def add_block(self, *given: Any, **named: Any) -> Any:
        self.blocks  # noqa: B018
        return super().add_block(*given, **named)
