"""Runs a model file: with ONNX Runtime on a CPU, or with torch on any device that torch knows."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from dmline.arrays import Array, Grey
from dmline.errors import ConfigError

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
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a plan for every input shape, without limit
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def __call__(self, images: Sequence[Grey]) -> Sequence[Array]:
        # One at a time stays in the cache, which beats a batch on a CPU.
        return [self._session.run(None, {"grey": image[None, None].astype(np.float32)})[0][0] for image in images]


@cache
def load_network(name: NetworkName, device: str = "cpu", folder: Path = SHIPPED) -> Network:
    path = folder / f"{name}.onnx"
    if device == "cpu":
        return OnnxNetwork(path)
    try:
        from dmline.torch_runtime import TorchNetwork
    except ImportError as error:
        raise ConfigError(f"device {device!r} needs {error.name}: install dmline with its [torch] extra") from None
    return TorchNetwork(name, path, device)
