"""Loads a model file into torch. The file's graph is int8, but it also carries the float weights by name."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from dmline.runtime import check_notes

PREFIX = "float/"


def float_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point()}


def load_into(network: nn.Module, path: Path) -> None:
    model = onnx.load(path)
    check_notes(path, {note.key: note.value for note in model.metadata_props})
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    state = {name: torch.tensor(onnx.numpy_helper.to_array(stored[PREFIX + name])) for name in float_weights(network)}
    network.load_state_dict(state, strict=False)
