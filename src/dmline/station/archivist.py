"""Saves the frames of failures off the station's thread, and has each one read a second time."""

import base64
import logging
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import redis
from rq.job import Job

from dmline import geometry, jobs
from dmline.archive import Archive, changes
from dmline.bus.connection import cause, connect
from dmline.bus.messages import unpack
from dmline.config.station import StationConfig
from dmline.events import Event
from dmline.results import Code

log = logging.getLogger(__name__)

_WAITING = 32  # frames to save, and second looks in Redis
_JOB_LIFE_S = 3600


class Archivist:
    def __init__(self, config: StationConfig, folder: Path, publish: Callable[[Event], None]) -> None:
        self._config, self._publish = config, publish
        self._archive = Archive(folder / config.camera, config.archive.most_bytes)
        self._inbox: queue.Queue[Event | None] = queue.Queue(_WAITING)
        self._jobs = jobs.job_queue(connect(url.get_secret_value())) if (url := config.bus.redis) else None
        self._looking: dict[Job, Event] = {}

    def offer(self, event: Event) -> None:
        if event.picture is not None:
            try:
                self._inbox.put(event, block=False)
            except queue.Full:
                log.warning("the archive is behind, so the frame of event %s is not saved", event.id)

    def wait_for_room(self) -> None:
        """A file source calls this between frames, so that it loses nothing."""
        if self._inbox.qsize() > _WAITING // 2:
            self._inbox.join()

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._work, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._inbox.put(None)
            thread.join()

    def _work(self) -> None:
        while True:
            try:
                self._collect()
                if not (event := self._inbox.get(timeout=0.25)):
                    return
                try:
                    self._keep(event)
                finally:
                    self._inbox.task_done()
            except queue.Empty:
                continue
            except OSError as error:
                log.error("a no-read's frame cannot be saved: %s", error)
            except redis.RedisError as error:
                log.warning("second looks are lost, but `dmline replay` can make up for them: %s", cause(error))
                self._looking.clear()
            except Exception:  # were this thread to end, the station would wait for it for ever
                log.exception("a second look failed")
                self._looking.clear()

    def _keep(self, event: Event) -> None:
        path = self._archive.save(event)
        if not self._config.archive.second_look or not path.exists():
            return
        reader = self._config.reader.model_dump(mode="json", exclude={"max_codes", "decoders"})
        if event.type == "no_read" and event.corners is not None and event.picture is not None:
            reader["region"] = geometry.bounds(event.corners, geometry.side(event.corners), event.picture.shape)
        arguments = base64.b64encode(path.read_bytes()).decode(), reader
        event = replace(event, picture=None)
        if self._jobs is None:
            self._link(event, jobs.second_look(*arguments))
        elif len(self._looking) < _WAITING:
            lives = {"ttl": _JOB_LIFE_S, "result_ttl": 600, "failure_ttl": 600}
            self._looking[self._jobs.enqueue(jobs.second_look, *arguments, description=event.id, **lives)] = event
        else:
            log.warning("no second look at event %s: `dmline jobs` is not running, or is behind", event.id)

    def _collect(self) -> None:
        for job in list(self._looking):
            status = job.connection.hget(job.key, "status")
            if status == b"finished" and (packed := job.return_value()):
                self._link(self._looking[job], packed)
                job.delete()
            if status in (b"finished", b"failed", None):
                del self._looking[job]

    def _link(self, original: Event, packed: str) -> None:
        for code in changes(original.to_json(), unpack(base64.b64decode(packed), list[Code]))[0]:
            self._publish(Event("late_read", original.camera, code, original=original.id))
