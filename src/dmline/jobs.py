"""The slow jobs that RQ spreads over machines. Arguments and results are JSON: nothing is unpickled."""

import base64
import io
import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import redis
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer

from dmline import metrics
from dmline.bus import keys
from dmline.bus.connection import cause
from dmline.config.base import validated
from dmline.config.reader import ReaderConfig
from dmline.errors import DmlineError, needing_extra
from dmline.ingest.images import decode_file, is_image
from dmline.reader import Reader

log = logging.getLogger(__name__)

_ALIVE_S = 5


def scan_file(path: str, reader: dict[str, Any]) -> dict[str, Any]:
    """The codes in an image, or the events of a video. A bad file is a result too."""
    import dmline

    try:
        if is_image(Path(path)):
            return {"file": path, "codes": [c.to_json() for c in dmline.examine(path, **reader).codes]}
        return {
            "file": path,
            "events": [event.to_json() for event in dmline.watch(Path(path), reader=reader)],
        }
    except DmlineError as error:
        return {"file": path, "error": str(error)}


def second_look(png_base64: str, reader: dict[str, Any]) -> str:
    """The codes in a saved frame at `thorough` effort, packed as the bus packs them and then in base64."""
    from dmline.bus.messages import pack

    config = validated(ReaderConfig, reader | {"effort": "thorough", "device": "cpu"})
    pages = decode_file(io.BytesIO(base64.b64decode(png_base64)), "saved frame")
    return base64.b64encode(pack(Reader(config).read_pages(pages).codes)).decode()


def train_model(folder: str, request: dict[str, Any]) -> dict[str, Any]:
    """A second attempt resumes from the first one's checkpoint."""
    try:
        with needing_extra("training on this job worker"):
            from dmline.training import plans, runs
        return {"model": str(runs.run(validated(plans.Request, request), Path(folder)))}
    except DmlineError as error:
        return {"error": str(error), "problems": error.problems}


_JOBS = {f"{__name__}.{job.__name__}": job for job in (scan_file, second_look, train_model)}


class OwnJob(Job):
    """RQ would import and call any name that it finds in Redis. This runs dmline's own jobs and nothing else."""

    @property
    def func(self) -> Any:
        return _JOBS[self.func_name or ""]

    success_callback = failure_callback = stopped_callback = None


def job_queue(client: redis.Redis) -> Queue:
    return Queue(keys.JOB_QUEUE, client, serializer=JSONSerializer, job_class=OwnJob)


class _Worker(SimpleWorker):
    """It does not fork, so the networks stay loaded between jobs."""

    def subscribe(self) -> None:
        """dmline sends no RQ commands, and the thread that listens for them can hold up SIGTERM for a minute."""

    def execute_job(self, job: Job, queue: Queue) -> None:
        """RQ would notice a dead worker only after the job's time limit, which for a video is hours."""
        started_s, done = time.perf_counter(), threading.Event()

        def vouch() -> None:
            with suppress(redis.RedisError):
                self.connection.set(keys.job_worker_alive(self.name), 1, ex=_ALIVE_S)

        def keep_vouching() -> None:
            while not done.wait(_ALIVE_S / 4):
                vouch()

        vouch()
        threading.Thread(target=keep_vouching, daemon=True).start()
        try:
            super().execute_job(job, queue)
        finally:
            done.set()
            metrics.BUSY.labels("jobs").inc(time.perf_counter() - started_s)


def is_alive(client: redis.Redis, worker: bytes | None) -> bool:
    return not worker or bool(client.exists(keys.job_worker_alive(worker.decode())))


def job_workers(client: redis.Redis) -> int:
    return _Worker.count(queue=job_queue(client))


def serve_jobs(client: redis.Redis, pulse: metrics.Pulse) -> None:
    """Works until SIGTERM. An RQ worker gives up on some of Redis's failures, and then a new one takes over."""
    while True:
        worker = None
        try:
            worker = _Worker(
                [job_queue(client)],
                connection=client,
                serializer=JSONSerializer,
                job_class=OwnJob,
                worker_ttl=40,
            )
            pulse.beat(ready=True)
            log.info("jobs ready")
            worker.work(logging_level="WARNING")
        except redis.RedisError as error:
            log.warning("Redis fails, trying again: %s", cause(error))
        if worker and worker._shutdown_requested_date:
            return
        pulse.beat(ready=False)
        time.sleep(1)
