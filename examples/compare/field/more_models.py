"""A second suite of whole models, with other families and odd sizes. Run it with --file."""

from __future__ import annotations

import keras
from keras import applications, layers

import networks as n
from workload import Suite, normal


def vision_transformer(size: int, patch: int, width: int, heads: int, blocks: int) -> keras.Model:
    image = keras.Input((size, size, 3))
    x = layers.Reshape((-1, width))(layers.Conv2D(width, patch, patch)(image))
    for _ in range(blocks):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(heads, width // heads)(y, y)
        x = x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(layers.LayerNormalization()(x)))
    return keras.Model(image, layers.Dense(100)(layers.GlobalAveragePooling1D()(x)))


SUITE: Suite = {
    "mobilenetv3-small": lambda: n.application(applications.MobileNetV3Small, 193, 3),
    "xception": lambda: n.application(applications.Xception, 151),
    "vision-transformer": lambda: n.served(vision_transformer(208, 16, 192, 3, 6), normal(1, 208, 208, 3)),
}
