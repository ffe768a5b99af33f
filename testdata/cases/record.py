"""Exports small Keras models beside this file, and records how TensorFlow trains them."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import keras  # type: ignore[import-untyped, import-not-found]
import numpy as np
import tensorflow as tf  # type: ignore[import-untyped]
from keras import layers, losses, optimizers
from tensorflow.core.protobuf import saved_model_pb2  # type: ignore[import-untyped]

SEED = 1
BATCH_SIZE = 3
CLASSES = 3
STEPS = ("predict", "train", "train", "train", "predict")


@dataclass
class Case:
    """Layers to put before a dense one, how to train them, and a batch to do it on."""

    layers: list[keras.Layer]
    optimizer: keras.Optimizer
    loss: keras.Loss
    batch: np.ndarray


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(SEED).random((BATCH_SIZE, *shape), np.float32)


def volumes() -> Case:
    return Case(
        [
            layers.Conv3D(2, 2, activation="selu"),
            layers.MaxPooling3D(2, strides=1),
            layers.Conv3DTranspose(2, 2, strides=2, activation="softsign"),
            layers.AveragePooling3D(3, padding="same"),
            layers.SpatialDropout3D(0.25),
        ],
        optimizers.SGD(0.1, momentum=0.9, nesterov=True),
        losses.CategoricalCrossentropy(from_logits=True),
        noise(4, 5, 4, 2),
    )


def pictures() -> Case:
    return Case(
        [
            layers.RandomRotation(0.1),
            layers.SeparableConv2D(2, 3, depth_multiplier=2, activation="mish"),
            layers.Resizing(7, 6, interpolation="bicubic"),
            layers.Conv2DTranspose(2, 2, activation="elu"),
            layers.Resizing(4, 3, interpolation="lanczos3", antialias=True),
        ],
        optimizers.RMSprop(0.01, centered=True),
        losses.Huber(),
        noise(6, 7, 3),
    )


def sequences() -> Case:
    return Case(
        [
            layers.Embedding(8, 4, mask_zero=True),
            layers.SimpleRNN(3, dropout=0.25),
        ],
        optimizers.Adagrad(0.1, global_clipnorm=1.0),
        losses.BinaryCrossentropy(from_logits=True),
        np.array([[3, 1, 4, 1], [2, 6, 0, 0], [7, 7, 5, 0]], np.int32),
    )


def export(case: Case, folder: Path, x: tf.TensorSpec, y: tf.TensorSpec) -> None:
    first = keras.Input(x.shape[1:], dtype=x.dtype.name)
    model = keras.Sequential([first, *case.layers, layers.Flatten(), layers.Dense(CLASSES)])
    weights = model.trainable_weights
    case.optimizer.build(weights)

    def predict(x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"logits": model(x)}

    def train(x: tf.Tensor, y: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = case.loss(y, model(x, training=True))
        gradients = tape.gradient(loss, weights)
        case.optimizer.apply(gradients, weights)
        # An optimizer that scales its steps would hide a gradient of the wrong size.
        return {"loss": loss} | {f"gradient_{i}": tf.convert_to_tensor(g) for i, g in enumerate(gradients)}

    signatures = {
        "predict": tf.function(predict).get_concrete_function(x),
        "train": tf.function(train).get_concrete_function(x, y),
    }
    root = tf.Module()  # Saving the model itself would save every layer's functions.
    root.state = list(signatures["train"].variables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), signatures, options)
    shrink(folder)


def shrink(folder: Path) -> None:
    """Drops notes on shapes, and the devices that TensorFlow pins its file ops to."""
    file = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    graph = saved.meta_graphs[0].graph_def
    for node in chain(graph.node, *(f.node_def for f in graph.library.function)):
        node.ClearField("device")
        node.attr.pop("_output_shapes", None)
    for function in graph.library.function:
        function.ClearField("arg_attr")
        function.attr.pop("_input_shapes", None)
    file.write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink()  # It describes the file as it was.
    (folder / "assets").rmdir()


def record(make: Callable[[], Case], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    keras.utils.clear_session()
    keras.utils.set_random_seed(SEED)
    case = make()
    x, y = case.batch, np.eye(BATCH_SIZE, CLASSES, dtype=np.float32)
    export(
        case,
        folder / "model",
        tf.TensorSpec((None, *x.shape[1:]), x.dtype, "x"),
        tf.TensorSpec((None, CLASSES), y.dtype, "y"),
    )
    np.savez_compressed(folder / "inputs.npz", x=x, y=y)

    model = tf.saved_model.load(str(folder / "model"))
    steps, answers = [], {}
    for i, signature in enumerate(STEPS):
        feeds = {"x": x, "y": y} if signature == "train" else {"x": x}
        steps.append({"signature": signature, "feeds": dict.fromkeys(feeds, "inputs.npz")})
        for key, value in sorted(model.signatures[signature](**feeds).items()):
            answers[f"{i}/{key}"] = value.numpy()
    np.savez_compressed(folder / "want.npz", **answers)
    plan = json.dumps({"model": "model", "steps": steps}, indent=1)
    (folder / "plan.json").write_text(plan + "\n")


def main() -> None:
    for make in (pictures, sequences, volumes):
        record(make, Path(__file__).with_name(make.__name__))


if __name__ == "__main__":
    main()
