"""peer.py KIND times another runtime. It reads [FOLDER, SECONDS] on each line, and answers with a JSON object.

Its first answer for a folder leaves the first call's output in FOLDER/KIND.npy. Conversions are kept beside the model.
"""

from __future__ import annotations

import json
import os
import pickle
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

Feeds = dict[str, np.ndarray]
Call = Callable[[], np.ndarray]
CORES = len(os.sched_getaffinity(0))


def aligned(array: np.ndarray) -> np.ndarray:
    """TensorFlow copies a feed unless it starts on a cache line."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    view = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def session(folder: Path, feeds: Feeds) -> Call:
    import tensorflow as tf
    from tensorflow.core.protobuf import config_pb2

    on_the_caller = -1 if os.environ["TF_ENABLE_ONEDNN_OPTS"] == "1" else 0
    opened = tf.compat.v1.Session(graph=tf.Graph(), config=config_pb2.ConfigProto(inter_op_parallelism_threads=on_the_caller))
    with opened.graph.as_default():
        signature = tf.compat.v1.saved_model.load(opened, ["serve"], str(folder / "model")).signature_def["serving_default"]
    options = config_pb2.CallableOptions(feed=[signature.inputs[key].name for key in feeds], fetch=[signature.outputs["y"].name])
    call, values = opened._make_callable_from_options(options), list(feeds.values())
    return lambda: call(*values)[0]


def xla(folder: Path, feeds: Feeds) -> Call:
    import tensorflow as tf

    model, constants = tf.saved_model.load(str(folder / "model")), {key: tf.constant(x) for key, x in feeds.items()}
    compiled = tf.function(lambda **x: model.signatures["serving_default"](**x)["y"], jit_compile=True, autograph=False)
    concrete = compiled.get_concrete_function(**constants)

    def call(owner: object = model) -> np.ndarray:  # The function refers to the model's variables only weakly.
        return concrete(**constants).numpy()

    return call


def litert(folder: Path, feeds: Feeds) -> Call:
    import tensorflow as tf

    file = folder / "model.tflite"
    if not file.exists():
        file.write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "model")).convert())
    interpreter = tf.lite.Interpreter(str(file), num_threads=CORES)
    runner = interpreter.get_signature_runner()
    inputs = [(details["index"], feeds[key]) for key, details in runner.get_input_details().items()]
    output = runner.get_output_details()["y"]["index"]
    del runner
    interpreter.allocate_tensors()

    def call() -> np.ndarray:
        for index, value in inputs:
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return interpreter.get_tensor(output)

    return call


def freeze(folder: Path, _: Feeds) -> Call:
    """Leaves the graph as plain Python values, for to_onnx.py, which runs where TensorFlow isn't."""
    import tensorflow as tf
    from tensorflow.lite.python.util import get_grappler_config, run_graph_optimizations
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    if not (folder / "frozen.pickle").exists():
        model = tf.saved_model.load(str(folder / "model"))
        frozen = convert_variables_to_constants_v2(model.signatures["serving_default"], aggressive_inlining=True)
        config = get_grappler_config(["constfold", "dependency"])
        folded = run_graph_optimizations(frozen.graph.as_graph_def(), frozen.inputs, frozen.outputs, config, frozen.graph)
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(folded, name="")
        nodes = []
        for op in graph.get_operations():
            attrs = {key: op.get_attr(key) for key in op.node_def.attr if not key.startswith("_")}
            attrs = {key: v for key, v in attrs.items() if isinstance(v, int | float | bytes) or key in ("strides", "ksize", "dilations")}
            value = tf.make_ndarray(op.get_attr("value")) if op.type == "Const" else None
            outputs = [(t.name, t.shape.as_list() if t.shape.rank is not None else None, t.dtype.name) for t in op.outputs]
            nodes.append((op.type, [t.name for t in op.inputs], outputs, attrs, value))
        (folder / "frozen.pickle").write_bytes(pickle.dumps((nodes, frozen.outputs[0].name)))
    return lambda: np.zeros(())


def onnxruntime(folder: Path, feeds: Feeds) -> Call:
    import onnxruntime as ort

    import to_onnx

    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = CORES
    model = to_onnx.convert(*pickle.loads((folder / "frozen.pickle").read_bytes()))
    opened = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    named = {f"{key}:0": x for key, x in feeds.items()}
    return lambda: opened.run(None, named)[0]


def median_time(call: Call, seconds: float) -> float:
    for _ in range(3):
        call()
    times: list[float] = []
    while len(times) < 5 or sum(times) < seconds:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main(kind: str) -> None:
    load = {"tensorflow": session, "onednn": session, "xla": xla, "litert": litert, "freeze": freeze, "onnxruntime": onnxruntime}[kind]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Converters print.
    loaded: dict[Path, Call] = {}
    for line in sys.stdin:
        name, seconds = json.loads(line)
        folder = Path(name)
        try:
            if folder not in loaded:
                loaded.clear()
                call = load(folder, {key: aligned(x) for key, x in np.load(folder / "inputs.npz").items()})
                np.save(folder / f"{kind}.npy", call())
                loaded[folder] = call
            answer: dict[str, object] = {"median_s": median_time(loaded[folder], seconds) if seconds else 0}
        except Exception as error:  # noqa: BLE001 (a peer that can't run a model is left out of its row)
            answer = {"error": f"{type(error).__name__}: {' '.join(str(error).split())[:150]}"}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main(sys.argv[1])
