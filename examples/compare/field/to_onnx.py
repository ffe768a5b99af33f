"""Turns a frozen graph of static shapes into ONNX, op by op. ONNX Runtime's optimizer then removes the transposes."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper

Node = tuple[str, list[str], list[tuple[str, list[int], str]], dict[str, Any], np.ndarray | None]
SAME = {name: name for name in ["Add", "Sub", "Mul", "Neg", "Relu", "Sigmoid", "Tanh", "Erf", "Sqrt", "Exp", "Pow", "Softmax", "Identity", "Less"]} | {
    "AddV2": "Add", "BiasAdd": "Add", "RealDiv": "Div", "Maximum": "Max", "Minimum": "Min", "StopGradient": "Identity", "SelectV2": "Where",
}  # fmt: skip


def element(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Converter:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.values: dict[str, np.ndarray] = {}
        self.shapes: dict[str, list[int]] = {}

    def op(self, kind: str, *inputs: str, **attrs: object) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [f"t{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def const(self, value: object, dtype: type = np.int64) -> str:
        name = f"c{len(self.values)}"
        self.values[name] = np.asarray(value, dtype)
        return name

    def in_planes(self, kind: str, x: str, *rest: str, **attrs: object) -> str:
        return self.op("Transpose", self.op(kind, self.op("Transpose", x, perm=[0, 3, 1, 2]), *rest, **attrs), perm=[0, 2, 3, 1])

    def window(self, large: list[int], small: list[int], size: list[int], a: dict[str, Any]) -> dict[str, list[int]]:
        strides, dilations = a["strides"][1:3], a.get("dilations", [1] * 4)[1:3]
        total = [max(0, (small[k + 1] - 1) * strides[k] + (size[k] - 1) * dilations[k] + 1 - large[k + 1]) for k in range(2)]
        pads = [t // 2 for t in total] + [t - t // 2 for t in total]
        return {"kernel_shape": size, "strides": strides, "pads": pads} | ({"dilations": dilations} if max(dilations) > 1 else {})

    def convolve(self, kind: str, x: list[str], shape: list[int], a: dict[str, Any]) -> str:
        w = self.values[x[1]]
        if kind == "DepthwiseConv2dNative":
            w = w.reshape(*w.shape[:2], 1, -1)
        weights, size = self.const(w.transpose(3, 2, 0, 1), np.float32), list(w.shape[:2])
        if kind == "Conv2DBackpropInput":
            return self.in_planes("ConvTranspose", x[2], weights, **self.window(shape, self.shapes[x[2]], size, a))
        return self.in_planes("Conv", x[0], weights, group=self.shapes[x[0]][3] // w.shape[2], **self.window(self.shapes[x[0]], shape, size, a))

    def swapped(self, x: str, swap: bool) -> str:
        rank = len(self.shapes[x])
        return self.op("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2]) if swap else x

    def translate(self, kind: str, x: list[str], shape: list[int], dtype: str, a: dict[str, Any]) -> str:
        match kind:
            case _ if kind in SAME:
                return self.op(SAME[kind], *x)
            case "Conv2D" | "DepthwiseConv2dNative" | "Conv2DBackpropInput":
                return self.convolve(kind, x, shape, a)
            case "MaxPool" | "AvgPool":
                window = self.window(self.shapes[x[0]], shape, a["ksize"][1:3], a)
                return self.in_planes("MaxPool" if kind == "MaxPool" else "AveragePool", x[0], **window)
            case "MatMul" | "BatchMatMulV2":
                return self.op("MatMul", self.swapped(x[0], a.get("transpose_a") or a.get("adj_x", False)), self.swapped(x[1], a.get("transpose_b") or a.get("adj_y", False)))
            case "Mean" if len(self.shapes[x[0]]) == 4 and self.values[x[1]].tolist() == [1, 2]:
                return self.op("Reshape", self.in_planes("GlobalAveragePool", x[0]), self.const(shape))
            case "Mean" | "Sum":
                return self.op(f"Reduce{kind}", x[0], self.const(self.values[x[1]].reshape(-1)), keepdims=int(a["keep_dims"]))
            case "Reshape" | "Squeeze" | "ExpandDims":
                return self.op("Reshape", x[0], self.const(shape))
            case "Transpose":
                return self.op("Transpose", x[0], perm=self.values[x[1]].tolist())
            case "ConcatV2":
                return self.op("Concat", *x[:-1], axis=int(self.values[x[-1]]))
            case "Pad":
                return self.op("Pad", x[0], self.const(self.values[x[1]].T.reshape(-1)))
            case "GatherV2":
                return self.op("Gather", x[0], x[1], axis=int(self.values[x[2]]))
            case "Cast":
                return self.op("Cast", x[0], to=element(dtype))
            case "Relu6":
                return self.op("Clip", x[0], self.const(0, np.float32), self.const(6, np.float32))
            case "Rsqrt":
                return self.op("Reciprocal", self.op("Sqrt", x[0]))
            case "Erfc":
                return self.op("Sub", self.const(1, np.float32), self.op("Erf", x[0]))
            case "Square" | "SquaredDifference":
                base = self.op("Sub", *x) if len(x) > 1 else x[0]
                return self.op("Mul", base, base)
        raise NotImplementedError(kind)


def convert(nodes: list[Node], output: str) -> ModelProto:
    c, inputs = Converter(), []
    for kind, x, outputs, attrs, value in nodes:
        c.shapes.update({name: shape for name, shape, _ in outputs})
        if kind == "NoOp":
            continue
        name, shape, dtype = outputs[0]
        if kind == "Identity" and x[0] in c.values:
            value = c.values[x[0]]
        if value is not None:
            c.values[name] = value
        elif kind == "Placeholder":
            inputs.append(helper.make_tensor_value_info(name, element(dtype), shape))
        elif kind == "Split":
            c.nodes.append(helper.make_node("Split", [x[1]], [o[0] for o in outputs], axis=int(c.values[x[0]]), num_outputs=len(outputs)))
        else:
            c.translate(kind, x, shape, dtype, attrs)
            c.nodes[-1].output[0] = name
    used = {name for node in c.nodes for name in node.input}
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in c.values.items() if name in used]
    result = helper.make_tensor_value_info(output, element("float32"), c.shapes[output])
    return helper.make_model(helper.make_graph(c.nodes, "model", inputs, [result], weights), ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
