"""Trains a small network on handwritten digits, and exports it before and after."""

import argparse
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import tensorflow as tf  # type: ignore[import-untyped]
from tensorflow.core.protobuf import saved_model_pb2  # type: ignore[import-untyped]

LAYER_WIDTHS = (64, 64, 32, 10)
BRIGHTEST_PIXEL = 16
SEED = 1
EPOCHS = 60
BATCH_SIZE = 32
LEARNING_RATE = 0.1
LEAST_ACCURACY = 0.96
SAMPLE_SIZE = 10


class Digits(tf.Module):
    """Three dense layers, from 8x8 pixels to a score for each digit."""

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self.kernels: list[tf.Variable] = []
        self.biases: list[tf.Variable] = []
        for layer, (inputs, outputs) in enumerate(pairwise(LAYER_WIDTHS), start=1):
            kernel = random.normal(0, np.sqrt(2 / inputs), (inputs, outputs))
            self.kernels.append(variable(kernel, f"dense{layer}/kernel"))
            self.biases.append(variable(np.zeros(outputs), f"dense{layer}/bias"))

    def logits(self, image: tf.Tensor) -> tf.Tensor:
        x = image * (1 / BRIGHTEST_PIXEL)
        for layer, kernel in enumerate(self.kernels):
            if layer > 0:
                x = tf.nn.relu(x)
            x = tf.nn.bias_add(tf.matmul(x, kernel), self.biases[layer])
        return x

    @tf.function(input_signature=[tf.TensorSpec([None, 64], tf.float32, "image")])
    def classify(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"scores": tf.nn.softmax(self.logits(image))}

    def descend(self, image: tf.Tensor, label: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = self.logits(image)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(label, logits)
            loss = tf.reduce_mean(losses)
        gradients = tape.gradient(loss, self.variables)
        for weights, gradient in zip(self.variables, gradients, strict=True):
            weights.assign_sub(LEARNING_RATE * gradient)
        return {"loss": loss}


def variable(value: np.ndarray, name: str) -> tf.Variable:
    return tf.Variable(value.astype(np.float32), name=name)


def train(
    model: Digits, images: np.ndarray, labels: np.ndarray, random: np.random.Generator
) -> None:
    descend = tf.function(model.descend)
    for _ in range(EPOCHS):
        order = random.permutation(len(images))
        for batch in np.array_split(order, len(images) // BATCH_SIZE):
            descend(images[batch], labels[batch])


def export(model: Digits, folder: Path, **signatures: object) -> None:
    """Saves the model without the devices that TensorFlow pins its file ops to."""
    signatures["serving_default"] = model.classify
    tf.saved_model.save(model, str(folder), signatures=signatures)
    file = folder / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    graph = saved.meta_graphs[0].graph_def
    for node in chain(graph.node, *(f.node_def for f in graph.library.function)):
        node.ClearField("device")
    file.write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "fingerprint.pb").unlink()  # It describes the file as it was.
    (folder / "assets").rmdir()


def export_untrained(folder: Path) -> None:
    model = Digits(np.random.default_rng(SEED))
    batch = (
        tf.TensorSpec([None, 64], tf.float32, "image"),
        tf.TensorSpec([None], tf.int32, "label"),
    )
    export(model, folder, train=tf.function(model.descend, input_signature=batch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="digits.npz; the models and a sample go beside it"
    )
    path: Path = parser.parse_args().data
    data = np.load(path)
    tf.config.experimental.enable_op_determinism()
    random = np.random.default_rng(SEED)
    model = Digits(random)
    train(model, data["train_images"].astype(np.float32), data["train_labels"], random)

    images, labels = data["test_images"].astype(np.float32), data["test_labels"]
    right = model.classify(images)["scores"].numpy().argmax(axis=1) == labels
    print(f"{right.sum()} of {right.size} test images are right: {right.mean():.1%}")
    if right.mean() < LEAST_ACCURACY:
        raise SystemExit(f"that is under {LEAST_ACCURACY:.0%}, so nothing was written")

    export(model, path.with_name("digits"))
    export_untrained(path.with_name("digits_untrained"))
    sample = images[:SAMPLE_SIZE]
    np.savez_compressed(
        path.with_name("digits_sample.npz"),
        image=sample,
        label=labels[:SAMPLE_SIZE],
        scores=model.classify(sample)["scores"].numpy(),
    )


if __name__ == "__main__":
    main()
