"""Progress on standard error: one live line on a terminal, plain lines in a log."""

import math
import sys
from collections.abc import Sequence
from typing import Any, Self, TextIO

from lagrange_da.core.text import number, percent, printable
from lagrange_da.report.run_data import Record

COLUMNS = "{:>8} {:>8} {:>16} {:>16} {:>11}  {}"


class Progress:
    """Keeps a line whenever the gap has shrunk, at most twice a second, and else every 5 s."""

    def __init__(self, notes: Sequence[str] = (), stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stderr
        self._notes, self._live = notes, self._stream.isatty()
        self._kept: Record | None = None
        self._drawn = -math.inf

    def __enter__(self) -> Self:
        for note in self._notes:
            self.note(note)
        return self

    def note(self, text: str) -> None:
        self._write(printable(text) + "\n")

    def __exit__(self, *_: Any) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        encoding = getattr(self._stream, "encoding", None) or "utf-8"
        text = text.encode(encoding, "backslashreplace").decode(encoding)
        print("\r\x1b[K" * self._live + text, end="", file=self._stream, flush=True)

    def show(self, record: Record, final: bool = False, finder: str | None = None) -> None:
        """Take in the latest round, and the name of what found its best solution."""
        kept = self._kept
        new = finder and (kept is None or kept.objective != record.objective)
        mark = f"* {printable(finder)}" if new else ""
        if kept is None:
            self._write(
                COLUMNS.format("seconds", "round", "bound", "objective", "gap", "found by") + "\n"
            )
        else:
            waited = record.seconds - kept.seconds
            changed = (record.bound, record.objective) != (kept.bound, kept.objective)
            first = kept.objective is None and record.objective is not None
            final = final or first or waited >= (0.5 if changed else 5)
        if final or kept is None:
            self._kept = record
            self._write(_line(record, mark) + "\n")
        elif self._live and record.seconds - self._drawn >= 0.1:
            self._drawn = record.seconds
            self._write(_line(record, mark))


def _line(record: Record, mark: str) -> str:
    values = number(record.bound), number(record.objective), percent(record.gap)
    return COLUMNS.format(f"{record.seconds:.2f}", record.round, *values, mark).rstrip()
