"""Notices when the rules in the config file change."""

import logging
from pathlib import Path

from dmline.config.loading import Settings
from dmline.config.rules import Rules
from dmline.errors import ConfigError

log = logging.getLogger(__name__)

_POLL_S = 0.25


class Rulebook:
    def __init__(self, file: Path, settings: Settings, camera: str) -> None:
        self._file, self._settings, self._camera = file, settings, camera
        self._loaded = self._last = self._stamp()
        self._polled_s = 0.0

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self._file.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

    def changed(self, now_s: float) -> Rules | None:
        """New rules, once the file has rested for a poll: half a file could pass for one with no rules."""
        if now_s - self._polled_s < _POLL_S:
            return None
        self._polled_s, before, self._last = now_s, self._last, self._stamp()
        if not self._last or not self._last[1] or self._last != before or self._last == self._loaded:
            return None
        self._loaded = self._last
        try:
            return next(station.rules for station in self._settings.stations() if station.camera == self._camera)
        except (ConfigError, StopIteration) as error:
            log.error(
                "%s changed, but the old rules stay: %s",
                self._file,
                str(error) or "the camera is gone from it",
            )
            return None
