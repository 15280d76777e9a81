"""Writes a trained network as a model file: an int8 ONNX graph that takes uint8, with the float weights beside it."""

import logging
import warnings
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnx import GraphProto, NodeProto, TensorProto
from onnx.helper import get_node_attr_value, make_node
from onnx.numpy_helper import from_array, to_array
from onnxruntime import quantization
from torch import Tensor, nn

from dmline.runtime import MODEL_FORMAT
from dmline.weights import PREFIX, float_weights

_TO_LAST, _TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]  # where the channels go


def export(network: nn.Module, samples: Iterable[Tensor], path: Path, notes: dict[str, str]) -> None:
    """`samples` are batches of input, from which the activations' ranges are taken."""
    network = network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    model = _quantised(_traced(network), samples)
    graph = model.graph
    nodes = [new for node in graph.node for new in _faster(node, graph)]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(_taking_bytes(nodes, graph))
    graph.initializer.extend(from_array(v.contiguous().numpy(), PREFIX + k) for k, v in float_weights(network).items())
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    onnx.helper.set_model_props(model, {"dmline_format": MODEL_FORMAT, "dmline_network": path.stem, **notes})
    onnx.save(model, partial := path.with_name(f".{path.name}"))
    partial.replace(path)


def _traced(network: nn.Module) -> onnx.ModelProto:
    free = torch.export.Dim.DYNAMIC
    side = getattr(network, "side_px", None)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.zeros(2, 1, side or 128, side or 160),),
            input_names=["grey"],
            dynamic_shapes=({0: free} if side else {0: free, 2: free, 3: free},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _quantised(model: onnx.ModelProto, samples: Iterable[Tensor]) -> onnx.ModelProto:
    def spanning(batch: Tensor) -> dict[str, np.ndarray]:
        pixels = batch.numpy().copy()
        pixels[0, 0, 0, :2] = 0, 255  # so that the input's scale is exactly 1
        return {"grey": pixels}

    feeds = map(spanning, samples)

    class Samples(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(feeds, None)

    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            target := Path(folder, "int8.onnx"),
            Samples(),
            quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Add", "Mul", "MaxPool", "Resize", "Relu"],
            nodes_to_quantize=_inner_nodes(model.graph),
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot saturate on a CPU without VNNI, so every CPU agrees
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )
        logging.disable(logging.NOTSET)
        return onnx.load(target)


def _inner_nodes(graph: GraphProto) -> list[str]:
    """The nodes from the first convolution up to the heads, since coordinates need more than 8 bits.

    A head that draws pixels does not, and counts as inner.
    """
    first = next(index for index, node in enumerate(graph.node) if node.op_type == "Conv")
    feeding: set[str] = set()
    inner = []
    for node in reversed(graph.node[first:]):
        if is_inner := not feeding.isdisjoint(node.output):
            inner.append(node.name)
        if is_inner or node.op_type in ("Conv", "DepthToSpace"):
            feeding.update(node.input)
    return inner


def _value(graph: GraphProto, name: str) -> np.ndarray:
    return to_array(next(tensor for tensor in graph.initializer if tensor.name == name))


def _constant(graph: GraphProto, value: Any) -> str:
    graph.initializer.append(from_array(np.asarray(value), name := f"constant{len(graph.initializer)}"))
    return name


def _chain(source: str, target: str, steps: list[tuple[str, list[str | None], dict[str, Any]]]) -> list[NodeProto]:
    """Nodes that each take the one before, wherever their inputs say None."""
    names = [source, *(f"{target}/{i}" for i in range(len(steps) - 1)), target]
    return [
        make_node(kind, [name or names[i] for name in inputs], [names[i + 1]], **attributes)
        for i, (kind, inputs, attributes) in enumerate(steps)
    ]


def _faster(node: NodeProto, graph: GraphProto) -> list[NodeProto]:
    """Equivalents for two nodes that ONNX Runtime runs slowly. It keeps channels last, so the transposes cancel."""
    if node.op_type == "Resize":  # doubling by copying whole rows and pixels
        steps: list[tuple[str, list[str | None], dict[str, Any]]] = [
            ("Transpose", [None], {"perm": _TO_LAST}),
            ("Concat", [None, None], {"axis": 3}),
            ("Concat", [None, None], {"axis": 2}),
            ("Reshape", [None, f"{node.name}/shape"], {}),
            ("Transpose", [None], {"perm": _TO_FIRST}),
        ]
        shape: list[tuple[str, list[str | None], dict[str, Any]]] = [
            ("Transpose", [None], {"perm": _TO_LAST}),
            ("Shape", [None], {}),
            ("Mul", [None, _constant(graph, [1, 2, 2, 1])], {}),
        ]
        return _chain(node.input[0], f"{node.name}/shape", shape) + _chain(node.input[0], node.output[0], steps)
    if node.op_type == "QLinearConv" and (kernel := _value(graph, node.input[3])).shape[1] == 1:
        stride, pad = get_node_attr_value(node, "strides")[0], get_node_attr_value(node, "pads")[0]
        if stride == 4:  # four neighbouring pixels are already laid out as four channels
            wide = np.pad(kernel[:, 0], ((0, 0), (0, 0), (4 - pad, 4 - pad)))
            grouped = wide.reshape(*wide.shape[:2], -1, 4).transpose(_TO_FIRST)
            inputs: list[str | None] = [None, *node.input[1:3], _constant(graph, grouped), *node.input[4:]]
            steps = [
                ("Transpose", [None], {"perm": _TO_LAST}),
                ("Reshape", [None, _constant(graph, [0, 0, -1, 4])], {}),
                ("Transpose", [None], {"perm": _TO_FIRST}),
                ("QLinearConv", inputs, {"strides": [4, 1], "pads": [pad, 1, pad, 1]}),
            ]
            return _chain(node.input[0], node.output[0], steps)
    return [node]


def _taking_bytes(nodes: list[NodeProto], graph: GraphProto) -> list[NodeProto]:
    """Makes the input uint8. Where the network only centres it, those bytes are the quantised input as they are."""
    graph.input[0].type.tensor_type.elem_type = TensorProto.UINT8
    graph.input[0].name = "pixels"
    if [node.op_type for node in nodes[:2]] != ["Sub", "QuantizeLinear"]:
        return [make_node("Cast", ["pixels"], ["grey"], to=TensorProto.FLOAT), *nodes]
    scale, zero = (_value(graph, name) for name in nodes[1].input[1:])
    assert (scale, zero) == (1, 128)
    return [make_node("Identity", ["pixels"], nodes[1].output), *nodes[2:]]
