"""Model files. One ONNX file serves both runtimes, since its weights keep the names that torch gave them."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from torch import nn

from dmline.errors import InputError
from dmline.runtime import MODEL_FORMAT, check_notes


def export(network: nn.Module, path: Path, notes: dict[str, str]) -> None:
    """Batch normalisation stays unfolded, so training can go on from the file; ONNX Runtime folds it on load."""
    network = network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.zeros(2, 1, 128, 160),),
            input_names=["grey"],
            dynamic_shapes=({0: free, 2: free, 3: free},),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    onnx.helper.set_model_props(model, {"dmline_format": MODEL_FORMAT, "dmline_network": path.stem, **notes})
    onnx.save(model, path)


def load_into(network: nn.Module, path: Path) -> None:
    model = onnx.load(path)
    check_notes(path, {note.key: note.value for note in model.metadata_props})
    stored = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in model.graph.initializer}
    state = {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
    if wrong := [
        name for name, value in state.items() if name not in stored or stored[name].shape != value.shape
    ]:
        raise InputError(f"{path}: not a {type(network).__name__}; it lacks {wrong[0]}")
    network.load_state_dict({name: stored[name] for name in state}, strict=False)
