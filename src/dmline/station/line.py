"""A whole station: source, workers, triggers, rules, journal, archive and outputs, started and stopped in order."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from dmline.config.loading import Settings
from dmline.config.station import StationConfig
from dmline.errors import ConfigError
from dmline.events import Event
from dmline.ingest.sources import SourceLike, open_source
from dmline.station.journal import Journal
from dmline.station.publisher import Publisher
from dmline.station.rulebook import Rulebook
from dmline.station.station import Station
from dmline.station.triggers import Desk
from dmline.station.verdicts import Judge
from dmline.station.wiring import open_workers

if TYPE_CHECKING:
    from dmline.station.archivist import Archivist

log = logging.getLogger(__name__)


def journal_path(config: StationConfig) -> Path | None:
    folder = config.journal.folder or (Path("~/.local/state/dmline") if config.outputs else None)
    return folder and folder.expanduser() / f"{config.camera}.sqlite"


class Line:
    def __init__(self, config: StationConfig, source: SourceLike, settings: Settings) -> None:
        self.config, self._source = config, source
        self._rulebook = settings.file and Rulebook(settings.file, settings, config.camera)
        self._publisher: Publisher | None = None
        self.listeners: list[Callable[[Event], None]] = []  # called on any thread, and must not block
        self.station: Station | None = None
        self.live = False

    @property
    def healthy(self) -> bool:
        return not self.station or self.station.pulse.healthy

    @property
    def ready(self) -> bool:
        return bool(self.station and self.station.pulse.ready and self._publisher and not self._publisher.failing)

    def events(self, stop: threading.Event) -> Iterator[Event]:
        outbox: deque[Event] = deque()
        self.listeners.append(outbox.append)
        with closing(self.steps(stop)) as steps:
            for _ in steps:
                while outbox:
                    yield outbox.popleft()
        yield from outbox

    def steps(self, stop: threading.Event) -> Generator[None, None, None]:
        """Runs the station on the caller's thread, pausing after each frame."""
        config = self.config
        with ExitStack() as stack:
            stack.callback(stop.set)  # ends a live source's thread, however this ends
            source = open_source(self._source, config, stop)
            self.live = source.live
            if config.trigger.window_s and not source.live:
                raise ConfigError("triggers need a live source; to play a file as one, set ingest.pace")
            workers = stack.enter_context(open_workers(config, source.live, stop))
            path = journal_path(config)
            journal = stack.enter_context(closing(Journal(path, config.journal.keep))) if path else None
            self._publisher = publisher = Publisher(
                config.camera, config.rules, config.reader.networks.version, journal
            )
            publisher.listeners += self.listeners
            desk = None
            if journal and config.trigger.window_s:
                desk = Desk(config.trigger.window_s, journal.last_trigger(), lambda: publisher.judge, publisher.window)
            if journal and config.outputs:
                from dmline.station.plant import attach_outputs

                attach_outputs(stack, config, journal, publisher, desk, lambda: self.ready)
            archivist = self._archivist(stack, publisher)
            if desk:
                stack.enter_context(desk.running())
            self.station = Station(config, workers, desk)

            for events in self.station.run(source, stop):
                for event in events:
                    if not desk:
                        publisher.part(event)
                    elif not event.track:  # with triggers, a part's only answer is its verdict
                        publisher.publish(event)
                if self._rulebook and (rules := self._rulebook.changed(time.monotonic())):
                    publisher.judge = Judge(rules)
                    log.info("camera %s now has rules %s", config.camera, rules.version)
                if archivist and not source.live:
                    archivist.wait_for_room()
                yield

    def _archivist(self, stack: ExitStack, publisher: Publisher) -> "Archivist | None":
        if not (folder := self.config.archive.folder):
            return None
        from dmline.station.archivist import Archivist

        archivist = Archivist(self.config, folder.expanduser(), publisher.publish)
        publisher.listeners.append(archivist.offer)
        stack.enter_context(archivist.running())
        return archivist
