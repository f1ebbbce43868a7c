"""Writes an ONNX graph, layer by layer. Activations are [1, tokens, channels]."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx

from ragpipe.models.compile.checkpoint import Array, Layer
from ragpipe.models.compile.quantization import BLOCK, HADAMARD, Plan, Projection, Rounding

_PAGE = 4096


class Graph:
    """Nodes and their weights. A value is known by its name."""

    def __init__(self, weights: BinaryIO, plan: Plan, *, unsigned: bool, observed: bool) -> None:
        self.output = ""
        self.taps: dict[Projection, tuple[str, str]] = {}
        """In an observed graph: the value that each projection reads, and an input that adds noise to it."""
        self.value_taps: dict[Projection, str] = {}
        """For each projection that gives queries, keys and values: an input that adds noise for the values alone."""
        self._weights = weights
        self._plan = plan
        self._unsigned = unsigned
        self._observed = observed
        self._balanced: set[Projection] = set()
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: type[np.generic], *shape: int | str) -> str:
        kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs[name] = onnx.helper.make_tensor_value_info(name, kind, shape)
        return name

    def constant(self, value: Any) -> str:
        """Large values go into a file of their own, which ONNX Runtime maps instead of parsing."""
        value, name = np.asarray(value), f"c{len(self._constants)}"
        if value.nbytes <= _PAGE * 4:
            self._constants.append(onnx.numpy_helper.from_array(value, name))
            return name
        self._weights.write(bytes(-self._weights.tell() % _PAGE))
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        tensor = onnx.TensorProto(name=name, dims=value.shape, data_type=kind, data_location=onnx.TensorProto.EXTERNAL)
        place = {"location": Path(self._weights.name).name, "offset": self._weights.tell(), "length": value.nbytes}
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        self._weights.write(np.ascontiguousarray(value).data)
        self._constants.append(tensor)
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node with one output. "ms." marks ONNX Runtime's own operators; an input that is no name is data."""
        return self._node(kind, inputs, 1, attributes)[0]

    def norm(self, value: str, layer: Layer, epsilon: float, feeds: Layer | None = None) -> str:
        """`feeds` names the only layer that reads the result, whose balancing is then done here at no cost."""
        factor = self._balance_for(feeds)
        bias = layer.bias.read() * factor if layer.bias else None
        return self.op("LayerNormalization", value, layer.weight.read() * factor, bias, epsilon=float(epsilon))

    def dense(self, value: str, layer: Layer) -> str:
        """A layer that always runs in 32-bit floats."""
        return self._float_product(value, layer.weight.read(), layer.bias.read() if layer.bias else None)

    def project(self, value: str, *layers: Layer, parts: int = 1, feeds: Layer | None = None) -> list[str]:
        """Apply layers to one input as the plan says. Each layer's output comes in `parts` equal slices.

        `feeds` names a layer whose input is linear in the last output, channel by channel, as `norm` describes.
        """
        pieces = [
            piece
            for layer in layers
            for piece in zip(
                np.split(layer.weight.read(), parts),
                np.split(layer.bias.read(), parts) if layer.bias else [None] * parts,
                strict=True,
            )
        ]
        factor, (weight, bias) = self._balance_for(feeds), pieces[-1]
        pieces[-1] = weight * factor[:, None], None if bias is None else bias * factor
        if self._observed:
            return self._observe(value, layers, pieces)
        rounding = self._plan.get(layers)
        if rounding is None:
            return [self._float_product(value, *piece) for piece in pieces]
        if layers not in self._balanced:
            value = self.op("Mul", value, 1 / rounding.balance)
        rounded = self._round_input(value, rounding)
        exact = [pieces.pop()] if rounding.float_values else []
        outputs = [self._integer_product(rounded, rounding, *piece) for piece in pieces]
        return outputs + [self._float_product(value, weight * rounding.balance, bias) for weight, bias in exact]

    def serialize(self) -> bytes:
        names = [self.output, *(value for value, _ in self.taps.values())]
        outputs = [onnx.helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, None) for x in names]
        graph = onnx.helper.make_graph(self._nodes, "encoder", list(self._inputs.values()), outputs, self._constants)
        opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
        return bytes(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString())

    def _observe(self, value: str, layers: Projection, pieces: list[tuple[Array, Array | None]]) -> list[str]:
        def noise() -> str:
            number = len(self._inputs)
            return self.input(f"noise{number}", np.float32, f"rows{number}", layers[0].weight.shape[1])

        self.taps[layers] = value, noise()
        inputs = [self.op("Add", value, self.taps[layers][1])] * len(pieces)
        if len(pieces) == 3:
            self.value_taps[layers] = noise()
            inputs[-1] = self.op("Add", inputs[-1], self.value_taps[layers])
        return [self._float_product(noisy, *piece) for noisy, piece in zip(inputs, pieces, strict=True)]

    def _balance_for(self, layer: Layer | None) -> Array:
        """The factor that balances the input of `layer`. The caller applies it, so `project` will not."""
        if layer is None or (layer,) not in self._plan:
            return np.ones(1, np.float32)
        self._balanced.add((layer,))
        return 1 / self._plan[layer,].balance

    def _float_product(self, value: str, weight: Array, bias: Array | None) -> str:
        return self._biased(self.op("MatMul", value, weight.T), bias)

    def _biased(self, value: str, bias: Array | None) -> str:
        return value if bias is None else self.op("Add", value, bias)

    def _round_input(self, value: str, rounding: Rounding) -> list[str]:
        """The 8-bit values, their scale and their zero point. Nothing here looks beyond the one text."""
        if rounding.rotated:
            blocks = self.op("MatMul", self.op("Reshape", value, [-1, BLOCK]), HADAMARD)
            value = self.op("Reshape", blocks, [1, -1, len(rounding.balance)])
        if not rounding.per_token:
            return self._node("DynamicQuantizeLinear", (value,), 3, {})
        highest, lowest = self.op("ReduceMax", value, [2]), self.op("ReduceMin", value, [2])
        peak = self.op("Max", highest, self.op("Neg", lowest), np.float32(1e-12))
        scale = self.op("Div", peak, np.float32(127))
        scales = self.op("Reshape", scale, [-1])
        zeros = self.op("Expand", np.uint8(128), self.op("Shape", scales))
        return [self.op("QuantizeLinear", value, scales, zeros, axis=1), scale, self.constant(np.uint8(128))]

    def _integer_product(self, rounded: list[str], rounding: Rounding, weight: Array, bias: Array | None) -> str:
        values, scale, zero = rounded
        integers, scales, lost = rounding.round_weights(weight)
        bias = lost if bias is None else bias + lost
        offset = None
        if self._unsigned:
            integers, offset = (integers.astype(np.int16) + 128).astype(np.uint8), np.full(len(scales), 128, np.uint8)
        if not rounding.per_token:
            return self.op("ms.MatMulIntegerToFloat", values, integers, scale, scales, zero, offset, bias)
        product = self.op("ms.MatMulIntegerToFloat", values, integers, np.float32(1), scales, zero, offset)
        return self._biased(self.op("Mul", product, scale), bias)

    def _node(self, kind: str, inputs: tuple[Any, ...], count: int, attributes: dict[str, Any]) -> list[str]:
        names = ["" if item is None else item if isinstance(item, str) else self.constant(item) for item in inputs]
        while not names[-1]:
            names.pop()
        outputs = [f"v{len(self._nodes)}.{n}" for n in range(count)]
        domain = "com.microsoft" if kind.startswith("ms.") else ""
        self._nodes.append(onnx.helper.make_node(kind.removeprefix("ms."), names, outputs, domain=domain, **attributes))
        return outputs


@contextmanager
def writing(path: Path, plan: Plan | None = None, *, unsigned: bool = False, observed: bool = False) -> Iterator[Graph]:
    """A graph to fill, which is then saved at `path`.

    `unsigned` stores 8-bit weights without a sign. An `observed` graph exposes each projection for calibration.
    """
    with path.with_suffix(".weights").open("wb") as weights:
        graph = Graph(weights, plan or {}, unsigned=unsigned, observed=observed)
        yield graph
    path.write_bytes(graph.serialize())
