"""Runs one process's stations, each on a thread, and shows what they report."""

import logging
import os
import queue
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from rich.live import Live
from rich.table import Table

from dmline.cli.terminal import printable
from dmline.config.station import Config
from dmline.events import Event
from dmline.station.line import Line
from dmline.web.monitor import monitoring
from dmline.web.page import live_page

log = logging.getLogger(__name__)

_UNPRINTED = 10_000


def run_lines(lines: Sequence[Line], config: Config, as_json: bool, stop: threading.Event) -> bool:
    """Returns when all have ended, and says whether that was on request or with every input used."""
    outbox: queue.Queue[Event | None] = queue.Queue(_UNPRINTED)
    failures: list[Exception] = []
    stops = [threading.Event() for _ in lines]  # so that one camera's end does not end the others
    summary = _Summary(lines)

    def offer(line: Line, event: Event) -> None:
        try:
            outbox.put(replace(event, picture=None), block=not line.live)
        except queue.Full:
            summary.unprinted += 1

    def work(line: Line, own_stop: threading.Event) -> None:
        try:
            for _ in line.steps(own_stop):
                pass
        except Exception as error:  # raised again on the main thread
            failures.append(error)
            stop.set()
        outbox.put(None)

    with ExitStack() as stack:
        stack.enter_context(monitoring(config.metrics, lines))
        stack.enter_context(live_page(config.web, lines))
        if sys.stdout.isatty() and not as_json:
            stack.enter_context(Live(summary, refresh_per_second=4))
        for line, own_stop in zip(lines, stops, strict=True):
            line.listeners.append(partial(offer, line))
            threading.Thread(target=work, args=(line, own_stop), daemon=True).start()
        running = len(lines)
        while running:
            for own_stop in stops if stop.is_set() else ():
                own_stop.set()
            with suppress(queue.Empty):
                if event := outbox.get(timeout=0.1):
                    summary.count(event)
                    _print(event, as_json, stop)
                else:
                    running -= 1
    if summary.unprinted:
        log.error("%d events were not printed, because nothing was reading standard output", summary.unprinted)
    if failures:
        raise failures[0]
    return not summary.bad_files or stop.is_set()


def _print(event: Event, as_json: bool, stop: threading.Event) -> None:
    if event.reason == "bad_frame" and event.detail:
        log.warning("%s", event.detail)
    try:
        print(event.to_line() if as_json else _describe(event), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        stop.set()


def _describe(event: Event) -> str:
    kind = f"#{event.trigger} {event.verdict}" if event.trigger else event.type
    notes = [
        event.verdict if event.type == "read" and event.verdict != "good" else None,
        event.reason,
        event.detail,
    ]
    notes.append(f"{event.frames} frames" if event.frames else None)
    parts = [*(code.text for code in event.all_codes), *(f"({note})" for note in notes if note)]
    return printable(f"{time.strftime('%H:%M:%S', time.localtime(event.time))} {event.camera} {kind} {' '.join(parts)}")


class _Summary:
    def __init__(self, lines: Sequence[Line]) -> None:
        self._lines = lines
        self._verdicts = {line.config.camera: Counter[str]() for line in lines}
        self._by_camera = {line.config.camera: line for line in lines}
        self.bad_files = self.unprinted = 0

    def count(self, event: Event) -> None:
        if event.verdict:
            self._verdicts[event.camera][event.verdict] += 1
        self.bad_files += event.reason == "bad_frame" and not self._by_camera[event.camera].live

    def __rich__(self) -> Table:
        table = Table("camera", "state", "frames", "dropped", "parts", "good", "no read", "other", box=None)
        for line in self._lines:
            verdicts, station = self._verdicts[line.config.camera].copy(), line.station
            counts = [station.frames, station.dropped] if station else [0, 0]
            counts += verdicts.total(), verdicts.pop("good", 0), verdicts.pop("no_read", 0), verdicts.total()
            state = "[green]reading" if line.ready else "[yellow]waiting" if station else "[yellow]starting"
            table.add_row(line.config.camera, state, *map(str, counts))
        return table
