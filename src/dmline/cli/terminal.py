"""Writing to a terminal or a pipe. Payloads and file names are untrusted, and stay text."""

import json
import logging
import signal
import sys
import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.progress import Progress

_NAMES = {0x04: "<EOT>", 0x09: "<HT>", 0x0A: "<LF>", 0x0D: "<CR>", 0x1D: "<GS>", 0x1E: "<RS>"}


def printable(text: object, encoding: str | None = None) -> str:
    encoding = encoding or sys.stdout.encoding or "utf-8"
    plain = "".join(c if c.isprintable() else _NAMES.get(ord(c), f"<{ord(c):02X}>") for c in str(text))
    return plain.encode(encoding, "backslashreplace").decode(encoding)


def complain(error: object) -> None:
    print(f"dmline: {printable(error)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def print_table(headings: list[str], rows: list[list[object]]) -> None:
    """In a pipe no cell is wrapped, so that a payload can be searched for."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 100_000).print(table)


def progress_bar(shown: bool = True) -> "Progress":
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    hidden = not (shown and sys.stderr.isatty())
    return Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        disable=hidden,
        redirect_stdout=sys.stdout.isatty(),
    )


class _Lines(logging.Handler):
    """Looks up standard error for each line, because a live display replaces it."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        if not self._as_json:
            complain(self.format(record))
            return
        line = {"time": record.created, "level": record.levelname.lower(), "logger": record.name}
        print(json.dumps(line | {"message": self.format(record)}), file=sys.stderr)


def start_logging(form: str) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[_Lines(form == "json")], force=True)
    logging.getLogger("dmline").setLevel(logging.INFO)


def stop_on_signals() -> threading.Event:
    """The first SIGTERM or Ctrl-C asks for a clean end; a second ends the process."""
    stop = threading.Event()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, handle)
    return stop
