"""Spreads an archive over job workers. The results file is the only record, so a scan resumes from it."""

import json
import logging
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import redis
from rq.job import Job

from dmline import jobs
from dmline.bus.connection import cause
from dmline.errors import InputError
from dmline.ingest.images import is_image, natural_order

log = logging.getLogger(__name__)

_VIDEOS = frozenset([".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm"])
_QUEUED = 64
_ATTEMPTS = 3
_JOB_S = 6 * 3600

Row = dict[str, Any]


def archive_files(paths: Iterable[Path]) -> list[str]:
    """Absolute paths, since workers open the files themselves."""
    files = []
    for path in paths:
        inside = (f for f in path.rglob("*") if is_image(f) or (f.suffix.lower() in _VIDEOS and f.is_file()))
        files += sorted(inside, key=natural_order) if path.is_dir() else [path]
    return list(dict.fromkeys(str(file.absolute()) for file in files))


def finished_files(results: Path) -> set[str]:
    """Files with a result that is not an error. A last line that was cut off is removed."""
    done = set()
    try:
        with results.open("ab+") as lines:
            lines.seek(0)
            for line in lines:
                if not line.endswith(b"\n") and line[:10] == b'{"file": "'[: len(line)]:
                    lines.truncate(lines.tell() - len(line))
                elif "error" not in (row := json.loads(line)):
                    done.add(row["file"])
    except OSError as error:
        raise InputError(f"{results}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{results}: not the results of a scan; choose another --out") from None
    return done


@dataclass
class _Item:
    file: str
    attempts: int = 0
    job: Job | None = None


def scan(client: redis.Redis, files: Iterable[str], reader: Row) -> Iterator[Row]:
    """A row for each file, as they finish. A job whose worker died, or that Redis forgot, is sent again."""
    queue = jobs.job_queue(client)
    waiting, out = deque(map(_Item, files)), list[_Item]()
    heard_s = time.monotonic()
    try:
        while waiting or out:
            out += (waiting.popleft() for _ in range(min(_QUEUED - len(out), len(waiting))))
            before = len(out)
            try:
                for item in list(out):
                    if not item.job:
                        options = {
                            "job_timeout": _JOB_S,
                            "result_ttl": 3600,
                            "failure_ttl": 3600,
                            "description": "scan",
                        }
                        item.job = queue.enqueue(jobs.scan_file, item.file, reader, **options)
                    elif row := _outcome(item, item.job):
                        out.remove(item)
                        yield row
                if time.monotonic() - heard_s > 10 and not jobs.job_workers(client):
                    log.warning("no job worker is running: start `dmline jobs --redis URL`")
                    heard_s = time.monotonic() + 50
            except redis.RedisError as error:
                log.warning("Redis fails, trying again: %s", cause(error))
                time.sleep(2)
            if len(out) == before:
                time.sleep(0.1)
    finally:
        with suppress(redis.RedisError):
            for item in out:
                if item.job:
                    item.job.delete()


def _outcome(item: _Item, job: Job) -> Row | None:
    fields: Any = job.connection.hmget(job.key, ["status", "worker_name"])
    status, worker = fields
    if status == b"queued" or (status == b"started" and jobs.is_alive(job.connection, worker)):
        return None
    row = job.return_value() if status == b"finished" else None
    job.delete()
    item.job, item.attempts = None, item.attempts + (status is not None)
    if not row and item.attempts >= _ATTEMPTS:
        return {
            "file": item.file,
            "error": f"{item.file}: its job failed {_ATTEMPTS} times; see the workers' logs",
        }
    return row
