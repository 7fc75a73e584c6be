"""What the families share: reading from a file or a table."""

from typing import ClassVar, Self

from lagrange_da.formats.numbers import FilePath
from lagrange_da.model.model import Model


class Family(Model):
    """A ready-made problem. It has a reader, a generator, a writer and a check of its own."""

    kind: ClassVar[str]  # its name on the command line

    @classmethod
    def read(cls, path: FilePath, instance: int | None = None, *, sense: str | None = None) -> Self:
        """From a file. `instance` counts from 1; `sense` defaults to the family's usual one."""
        return cls._read(path, instance, sense)

    @classmethod
    def _read(cls, path: FilePath, instance: int | None, sense: str | None) -> Self:
        """From the family's own layout of numbers."""
        raise NotImplementedError
