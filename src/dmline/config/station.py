"""The settings of one camera's station, and of the process that runs it."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, model_validator

from dmline.config.base import Name, Port, Section
from dmline.config.outputs import Output, takes_triggers
from dmline.config.reader import ReaderConfig
from dmline.config.rules import Rules


class IngestConfig(Section):
    fps: float = Field(30, gt=0, description="The rate of frames that carry no time, such as a folder of images.")
    pace: bool = Field(False, description="Play a file at its own rate, as a live camera.")
    loop: bool = Field(False, description="Start a file again when it ends.")
    buffer_bytes: int = Field(64_000_000, gt=0, description="Live frames that may wait; the oldest go first.")
    stale_s: float = Field(1.0, gt=0, description="A live frame that has waited longer is dropped.")
    timeout_s: float = Field(5.0, gt=0, description="A camera silent for this long is opened again.")


class TrackerConfig(Section):
    skip: bool = Field(True, description="Follow read parts instead of detecting and decoding them again.")
    pool: bool = Field(True, description="Add up an unread mark's evidence over frames.")
    forget_s: float = Field(1.0, gt=0, description="How long a part may go unseen with nothing to show where it is.")
    sweep_s: float = Field(0.5, gt=0, description="The longest time between searches of a whole moving picture.")


class BusConfig(Section):
    redis: SecretStr | None = Field(None, description="A `redis://` or `rediss://` URL. Unset: work in-process.")
    deadline_s: float = Field(2.0, gt=0, description="How long a worker may hold a request.")
    attempts: int = Field(3, ge=1, description="How often a request is sent before its frame is given up.")
    in_flight: int = Field(4, ge=1, description="Requests that a station may have queued, and so workers it can use.")
    queue_bytes: int = Field(
        16_000_000, gt=0, description="Bytes that a station may have queued, past its first request or quad."
    )


class TriggerConfig(Section):
    window_s: float | None = Field(None, gt=0, description="A trigger's deadline. Unset: read continuously.")


class JournalConfig(Section):
    folder: Path | None = Field(
        None,
        description="Holds `CAMERA.sqlite`. Unset: no journal, or `~/.local/state/dmline` if there are outputs.",
    )
    keep: int = Field(1_000_000, ge=1, description="Events kept once delivered. Undelivered ones may reach twice this.")


class ArchiveConfig(Section):
    folder: Path | None = Field(None, description="Holds the best frame of each no-read. Unset: no archive.")
    most_bytes: int = Field(2_000_000_000, gt=0, description="Each camera's cap; the oldest frames go first.")
    second_look: bool = Field(True, description="Read each saved frame again at `thorough` effort.")


class StationConfig(Section):
    camera: Name = Field("camera", description="The camera's name in events, metrics and file names.")
    source: SecretStr | None = Field(None, description="Where frames come from.")
    ingest: IngestConfig = IngestConfig()
    reader: ReaderConfig = ReaderConfig()
    tracker: TrackerConfig = TrackerConfig()
    bus: BusConfig = BusConfig()
    trigger: TriggerConfig = TriggerConfig()
    rules: Rules = Rules()
    journal: JournalConfig = JournalConfig()
    archive: ArchiveConfig = ArchiveConfig()
    outputs: dict[Name, Output] = Field({}, description="Outputs by name. The journal tracks delivery by that name.")

    @model_validator(mode="after")
    def _triggers_agree(self) -> Self:
        inputs = [name for name, output in self.outputs.items() if takes_triggers(output)]
        if inputs and not self.trigger.window_s:
            raise ValueError(f"output {inputs[0]} takes triggers, so trigger.window_s must be set")
        if self.trigger.window_s and not inputs:
            raise ValueError("trigger.window_s is set, but no output takes triggers")
        if self.rules.count and not inputs:
            raise ValueError("rules.count needs triggers: without them each code is a part of its own")
        return self


class MetricsConfig(Section):
    port: Port | None = Field(None, description="Serves `/metrics`, `/healthz` and `/readyz`. Unset: off.")
    host: str = Field("127.0.0.1", description="The address to listen on.")


class WebConfig(Section):
    port: Port | None = Field(None, description="Serves the live page; 0 picks a free port. Unset: off.")
    host: str = Field("127.0.0.1", description="The address to listen on.")
    token: SecretStr | None = Field(None, description="Needed to see the page. Unset, off loopback: a random one.")


class Config(StationConfig):
    metrics: MetricsConfig = MetricsConfig()
    web: WebConfig = WebConfig()
    log: Literal["text", "json"] = Field("text", description="The form of log lines on standard error.")
    cameras: dict[Name, dict[str, Any]] = Field(
        {}, description="Several cameras by name, each with a `source` and any station settings that differ."
    )
