"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    ProgressColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TransferSpeedColumn,
)
from rich.table import Table
from rich.text import Text

_UNWRAPPED = 10_000


def inert(text: str) -> str:
    """Show control characters as escapes, so that users' text cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if 0.001 <= abs(value) < 1e6 or value == 0 else f"{value:.3g}"
    if isinstance(value, dict):
        return ", ".join(f"{cell(name)}={cell(entry)}" for name, entry in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "-" if value is None else inert(str(value))


class Screen:
    def __init__(self) -> None:
        self._out, self._err = (
            Console(stderr=stderr, markup=False, highlight=False, emoji=False)
            for stderr in (False, True)
        )
        if not self._out.is_terminal:
            self._out.width = _UNWRAPPED

    def line(self, text: str = "", style: str = "") -> None:
        self._print(self._out, text, style)

    def note(self, text: str, style: str = "") -> None:
        self._print(self._err, text, style)

    def json(self, value: object) -> None:
        print(json.dumps(value, indent=2), flush=True)

    def raw(self, content: bytes) -> None:
        """Write bytes as they are, unless they are bound for a terminal."""
        if self._out.is_terminal:
            for line in content.decode(errors="replace").splitlines():
                self.line(line)
        else:
            sys.stdout.buffer.write(content)
            sys.stdout.flush()

    def table(self, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in header:
            table.add_column(Text(cell(name)), overflow="fold")
        for row in rows:
            table.add_row(*(Text(self._encodable(self._out, cell(value))) for value in row))
        self._out.print(table)

    def facts(self, facts: dict[str, object]) -> None:
        """List names and values, leaving out those that have none."""
        shown = {name: value for name, value in facts.items() if value not in (None, [], {}, "")}
        width = max(map(len, shown), default=0)
        for name, value in shown.items():
            self.line(f"{name:{width}}  {cell(value)}")

    def bar(self, *, of_bytes: bool) -> Progress:
        """Return a progress bar, which shows on a terminal only and is gone afterwards."""
        amount: list[ProgressColumn] = (
            [DownloadColumn(), TransferSpeedColumn()] if of_bytes else [TaskProgressColumn()]
        )
        columns = TextColumn("{task.description}", markup=False), BarColumn(), *amount
        hidden = not self._err.is_terminal
        return Progress(
            *columns,
            TimeElapsedColumn(),
            console=self._err,
            transient=True,
            disable=hidden,
            redirect_stdout=False,
        )

    def _print(self, console: Console, text: str, style: str) -> None:
        console.print(Text(self._encodable(console, inert(text)), style), soft_wrap=True)

    @staticmethod
    def _encodable(console: Console, text: str) -> str:
        return text.encode(console.encoding, "backslashreplace").decode(console.encoding)
