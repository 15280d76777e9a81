"""Runs a model file: with ONNX Runtime on a CPU, or with torch on any device that torch knows."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Protocol, get_args

from dmline.arrays import Array, Grey
from dmline.errors import ConfigError, InputError

NetworkName = Literal["detector", "refiner", "redraw"]
MODEL_FORMAT = "1"
SHIPPED = Path(__file__).with_name("models")


class Network(Protocol):
    def __call__(self, images: Sequence[Grey]) -> Sequence[Array]:
        """For each of several images of one shape, channels × h × w of float32."""


class OnnxNetwork:
    """One thread for each call: dmline spreads over cores by images and workers, which wastes nothing."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # it would mention the float weights, which it does not use
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a plan for every input shape, without limit
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception:  # its errors share no narrower base
            raise InputError(f"{path}: not an ONNX model, or damaged") from None
        check_notes(path, self._session.get_modelmeta().custom_metadata_map)

    def __call__(self, images: Sequence[Grey]) -> Sequence[Array]:
        # One at a time stays in the cache, which beats a batch on a CPU.
        return [self._session.run(None, {"pixels": image[None, None]})[0][0] for image in images]


def check_notes(path: Path, notes: Mapping[str, str]) -> None:
    if notes.get("dmline_network") != path.stem:
        raise InputError(f"{path}: not dmline's {path.stem} network")
    if notes.get("dmline_format") != MODEL_FORMAT:
        raise InputError(f"{path}: model format {notes.get('dmline_format')}, but this dmline reads {MODEL_FORMAT}")


@dataclass(frozen=True)
class Model:
    """The three networks on a device. Those that `folder` does not hold are the shipped ones."""

    folder: Path | None = None
    device: str = "cpu"

    def path(self, name: NetworkName) -> Path:
        if not self.folder:
            return SHIPPED / f"{name}.onnx"
        if not any((self.folder / f"{other}.onnx").is_file() for other in get_args(NetworkName)):
            raise InputError(f"{self.folder}: holds no detector.onnx, refiner.onnx or redraw.onnx")
        return own if (own := self.folder / f"{name}.onnx").is_file() else SHIPPED / own.name

    def network(self, name: NetworkName) -> Network:
        return _load(self, name)

    @property
    def version(self) -> str:
        return _digest(self)


@cache
def _load(model: Model, name: NetworkName) -> Network:
    # The refiner gets one tiny patch at a time, which a CPU finishes before a GPU has started.
    if model.device == "cpu" or name == "refiner":
        return OnnxNetwork(model.path(name))
    try:
        from dmline.torch_runtime import TorchNetwork
    except ImportError as error:
        raise ConfigError(f"device {model.device} needs {error.name}: install dmline's [torch] extra") from None
    return TorchNetwork(name, model.path(name), model.device)


@cache
def _digest(model: Model) -> str:
    return hashlib.sha256(b"".join(model.path(name).read_bytes() for name in get_args(NetworkName))).hexdigest()[:12]
