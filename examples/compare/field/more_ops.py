"""A second suite of single ops, with other types and odd sizes. Run it with --file."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

import ops
from ops import add, ids, of, text
from workload import below, normal, picture

SUITE = ops.SUITE
SUITE.clear()
ODD, MAPS, SMALL = (1021, 767), (3, 37, 41, 67), (5, 61, 59, 5)


def within(low: float, high: float, dtype: type = np.float32) -> ops.Input:
    return lambda: np.random.uniform(low, high, ODD).astype(dtype)


def flags() -> np.ndarray:
    return normal(*ODD) > 0


def bfloat(x: tf.Tensor) -> tf.Tensor:
    return tf.cast(x, tf.bfloat16)


def single(x: tf.Tensor) -> tf.Tensor:
    return tf.cast(x, tf.float32)


def gradient(function: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    """Returns the gradient, with respect to its first input, of half the sum of a function's squares."""

    def differentiate(x: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x, *others)
        return tf.convert_to_tensor(tape.gradient(y, x, y))

    return differentiate


def layer_norm(x: tf.Tensor, gain: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, gain, gain, 1e-5)


def encoded(encode: Callable[[np.ndarray], tf.Tensor]) -> ops.Input:
    return lambda: np.array(encode(picture(397, 531)).numpy(), object)


def numerals() -> np.ndarray:
    return np.array([f"{x:.4f}".encode() for x in normal(20000)], object)


def words() -> np.ndarray:
    return np.array([f"Word{k}".encode() for k in below(20000, 20011)], object)


def definite() -> np.ndarray:
    a = normal(253, 253)
    return (a @ a.T / 253 + np.eye(253)).astype(np.float32)


def coordinates() -> np.ndarray:
    return np.stack(np.divmod(np.arange(50021) * 15, ODD[1]), 1)


def sparse_examples() -> np.ndarray:
    def one() -> bytes:
        example = tf.train.Example()
        for k in range(6):
            example.features.feature[f"f{k}"].int64_list.value.extend(below(100000, 1 + int(below(20, 1)[0])))
        return example.SerializeToString()

    return np.array([one() for _ in range(301)], object)


# Element-wise functions.
for unary in (tf.cos, tf.tan, tf.atan, tf.sinh, tf.cosh, tf.asinh, tf.math.expm1, tf.nn.selu, tf.nn.softsign, tf.nn.relu6, tf.sign, tf.round, tf.math.log_sigmoid):
    add(unary.__name__, unary, ODD)
for unary in (tf.asin, tf.acos, tf.atanh, tf.math.erfinv):
    add(unary.__name__, unary, within(-0.99, 0.99))
for unary in (tf.acosh, tf.math.lgamma, tf.math.digamma):
    add(unary.__name__, unary, within(1, 30))
add("atan2", tf.atan2, ODD, ODD)
add("floor-mod", tf.math.floormod, within(-50, 50), within(1, 3))
add("floor-divide", tf.math.floordiv, within(-50, 50), within(1, 3))
add("divide-no-nan", tf.math.divide_no_nan, ODD, within(1, 3))
add("xlogy", tf.math.xlogy, ODD, within(1, 3))
add("gamma-correction", lambda x: x**0.4545, within(0, 1))
add("mish", lambda x: x * tf.tanh(tf.math.softplus(x)), ODD)
add("hard-swish", lambda x: x * tf.nn.relu6(x + 3) / 6, MAPS)
add("prelu", lambda x, a: tf.nn.relu(x) - a * tf.nn.relu(-x), SMALL, (5,))
add("huber", lambda x: tf.where(tf.abs(x) < 1, 0.5 * x * x, tf.abs(x) - 0.5), ODD)
add("elu-gradient", gradient(tf.nn.elu), ODD)
add("softplus-gradient", gradient(tf.math.softplus), ODD)
add("gelu-gradient", gradient(tf.nn.gelu), ODD)
add("finite-or-zero", lambda x: tf.where(tf.math.is_finite(x), x, 0.0), ODD)
add("scale-pixels", lambda x, a: x * a, (1, 509, 511, 3), (1, 509, 511, 1))
add("gate-channels", lambda x, a: x * tf.sigmoid(a), MAPS, (3, 1, 1, 67))
add("pair-differences", lambda a, b: a - b, (509, 1, 3), (1, 503, 3))

# Other types.
for unary in (tf.exp, tf.sin, tf.sigmoid):
    add(f"{unary.__name__}-double", unary, within(-5, 5, np.float64))
for unary in (tf.math.log, tf.sqrt):
    add(f"{unary.__name__}-double", unary, within(0.1, 50, np.float64))
add("pow-double", tf.pow, within(0.1, 5, np.float64), within(-2, 2, np.float64))
add("multiply-add-double", lambda a, b: a * b + a, of(np.float64, *ODD), of(np.float64, 767))
add("tanh-half", tf.tanh, of(np.float16, *ODD))
add("multiply-bfloat", lambda a, b: single(bfloat(a) * bfloat(b)), ODD, ODD)
add("maximum-int32", tf.maximum, of(np.int32, *ODD), of(np.int32, *ODD))
add("multiply-int64", tf.multiply, of(np.int64, *ODD), of(np.int64, *ODD))
add("subtract-uint8", tf.subtract, of(np.uint8, *ODD), of(np.uint8, *ODD))
add("divide-int32", lambda x: x // 7 + x % 5, ids(100000, *ODD))
add("bits-int32", lambda x: tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x, 3)), ids(100000, *ODD))
add("equal-int64", lambda a, b: single(tf.equal(a, b)), of(np.int64, *ODD), of(np.int64, 1021, 1))
add("logic", lambda a, b: single(a & ~b), flags, flags)
add("cast-to-int32", lambda x: tf.cast(x, tf.int32), within(-1000, 1000))
add("cast-to-uint8", lambda x: tf.cast(x, tf.uint8), within(0, 255))
add("cast-double", single, of(np.float64, *ODD))
add("cast-int64", single, of(np.int64, *ODD))
add("multiply-complex", lambda a, b: tf.math.imag(tf.complex(a, b) * tf.complex(b, a)), ODD, ODD)
add("divide-complex", lambda a, b: tf.math.real(tf.complex(a, b) / (tf.complex(b, a) + 9)), ODD, ODD)
add("exp-complex", lambda a, b: tf.math.real(tf.exp(tf.complex(a, b))), ODD, ODD)
add("pow-int32", lambda x: x**3, ids(100, *ODD))
add("range", lambda x: tf.range(x[0] + 700001), ids(9, 2))

# Reductions and normalizations.
add("sum-all", lambda x: tf.reduce_sum(x * x), ODD)
add("sum-short-rows", lambda x: tf.reduce_sum(x, -1), (200003, 3))
add("sum-few-columns", lambda x: tf.reduce_sum(x, 0), (200003, 3))
add("sum-double", lambda x: tf.reduce_sum(x, 1), of(np.float64, *ODD))
add("sum-int32", lambda x: tf.reduce_sum(x, 0), of(np.int32, *ODD))
add("min-maps", lambda x: tf.reduce_min(x, [1, 2]), MAPS)
add("product-rows", lambda x: tf.reduce_prod(x, 1), within(0.99, 1.01))
add("any-rows", lambda x: single(tf.reduce_any(x > 3, 1)), ODD)
add("norm", lambda x: tf.math.l2_normalize(x, -1), ODD)
add("log-sum-exp", lambda x: tf.reduce_logsumexp(x, 1), ODD)
add("arg-min-columns", lambda x: tf.argmin(x, 0), ODD)
add("arg-max-channels", lambda x: tf.argmax(x, -1), (1, 257, 255, 11))
add("cumsum-columns", lambda x: tf.cumsum(x, 0, reverse=True), ODD)
add("cumulative-logsumexp", lambda x: tf.math.cumulative_logsumexp(x, 0), (301, 263))
add("layer-norm", layer_norm, ODD, (767,))
add("layer-norm-gradient", gradient(layer_norm), ODD, (767,))
add("softmax-gradient", gradient(tf.nn.softmax), ODD)
add("softmax-long", tf.nn.softmax, (7, 50257))
add("softmax-double", tf.nn.softmax, of(np.float64, *ODD))
add("dense-cross-entropy", lambda a, b: tf.nn.softmax_cross_entropy_with_logits(a, b), within(0, 0.01), ODD)
add("batch-norm-gradient", gradient(lambda x, g: tf.nn.relu(tf.compat.v1.nn.fused_batch_norm(x, g, g)[0])), MAPS, (67,))
add("response-norm", tf.nn.local_response_normalization, MAPS)

# Rearranging.
add("transpose-odd", tf.transpose, ODD)
add("transpose-bytes", tf.transpose, of(np.uint8, *ODD))
add("transpose-double", tf.transpose, of(np.float64, *ODD))
add("transpose-to-pixels", lambda x: tf.transpose(x, [0, 2, 3, 1]), (2, 3, 301, 403))
add("split-last", lambda x: tf.add_n(tf.split(x, 4, -1)), (50021, 12))
add("unstack-last", lambda x: tf.add_n(tf.unstack(x, axis=-1)), (200003, 4))
add("concat-narrow", lambda a, b: tf.concat([a, b], -1), (100003, 3), (100003, 2))
add("reverse-rows", lambda x: tf.reverse(x, [1]), ODD)
add("roll", lambda x: tf.roll(x, [3, 3], [1, 2]), MAPS)
add("broadcast-to", lambda x: tf.broadcast_to(x, ODD), (1021, 1))
add("space-to-depth", lambda x: tf.nn.space_to_depth(x, 2), (1, 510, 510, 3))
add("band-part", lambda x: tf.linalg.band_part(x, -1, 0), (12, 253, 253))
add("gather-batches", lambda x, i: tf.gather(x, i, batch_dims=1), ODD, ids(767, 1021, 99))
add("boolean-mask", lambda x: tf.boolean_mask(x, x[:, 0] > 0), (20011, 33))
add("scatter-add", tf.tensor_scatter_nd_add, ODD, ids(767, 50021, 2), (50021,))
add("segment-max", lambda x, i: tf.math.unsorted_segment_max(x, i, 301), (16381, 37), ids(301, 16381))
add("segment-mean", lambda x: tf.math.segment_mean(x, tf.range(16381) // 7), (16381, 37))
add("bincount", lambda x: tf.math.bincount(x, minlength=1000), ids(1000, 300007))
add("arg-sort", tf.argsort, (100003,))
add("top-5", lambda x: tf.math.top_k(x, 5)[1], ODD)
add("search-sorted", lambda a, b: tf.searchsorted(tf.cumsum(tf.abs(a)), 1000 * b), (5003,), (100003,))
add("patches", lambda x: tf.image.extract_patches(x, [1, 3, 3, 1], [1] * 4, [1] * 4, "SAME"), SMALL)
add("mirror-pad-gradient", gradient(lambda x: tf.pad(x, [[0, 0], [3, 3], [3, 3], [0, 0]], "REFLECT")), (1, 301, 403, 3))
add("list-stack", lambda x: tf.TensorArray(tf.float32, 5003).unstack(x).gather(tf.range(5003)[::-1]), (5003, 37))
add("ragged-range", lambda n: tf.ragged.range(n).values, ids(40, 20011))
add("sparse-to-dense", lambda i, x: tf.sparse.to_dense(tf.SparseTensor(i, x, ODD)), coordinates, (50021,))
add("sparse-reorder", lambda i, x: tf.sparse.transpose(tf.SparseTensor(i, x, ODD)).values, coordinates, (50021,))
add("sparse-reshape", lambda i, x: tf.sparse.reshape(tf.SparseTensor(i, x, ODD), [1021, 13, 59]).indices, coordinates, (50021,))

# Products, convolutions and pools.
add("matmul-odd", tf.matmul, (301, 517), (517, 263))
add("matmul-narrow", tf.matmul, (20011, 131), (131, 3))
add("matmul-short", tf.matmul, (50021, 3), (3, 17))
add("matmul-gram", lambda x: tf.matmul(x, x, transpose_a=True), (20011, 37))
add("matmul-bfloat", lambda a, b: single(bfloat(a) @ bfloat(b)), lambda: np.sign(normal(301, 255)), lambda: np.sign(normal(255, 263)))
add("matmul-int32", tf.matmul, of(np.int32, 301, 257), of(np.int32, 257, 263))
add("matmul-complex", lambda a, b: tf.math.real(tf.complex(a, b) @ tf.complex(b, a)), (211, 211), (211, 211))
add("matmul-double-vector", tf.matmul, of(np.float64, 1021, 767), of(np.float64, 767, 1))
add("matmul-tiny-batches", tf.matmul, (20011, 3, 3), (20011, 3, 3))
add("solve", tf.linalg.solve, definite, (253, 67))
add("attention", lambda q, k, v: tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 7) @ v, (6, 509, 48), (6, 509, 48), (6, 509, 48))
add("conv-from-1", lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), (16, 61, 59, 1), (5, 5, 1, 6))
add("conv-strided", lambda x, w: tf.nn.conv2d(x, w, 2, "VALID"), MAPS, (5, 5, 67, 45))
add("conv-1d", lambda x, w: tf.nn.conv1d(x, w, 1, "SAME"), (3, 2003, 23), (9, 23, 19))
add("conv-double", lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), of(np.float64, 1, 37, 41, 35), of(np.float64, 3, 3, 35, 37))
add("conv-half", lambda x, w: tf.nn.conv2d(x / 64, w / 64, 1, "SAME"), of(np.float16, 1, 37, 41, 35), of(np.float16, 1, 1, 35, 37))
add("conv-input-gradient", gradient(lambda x, w: tf.nn.conv2d(x, w, 2, "SAME")), MAPS, (3, 3, 67, 21))
add("conv-filter-gradient", gradient(lambda w, x: tf.nn.conv2d(x, w, 1, "SAME")), (3, 3, 5, 13), SMALL)
add("depthwise-multiplier", lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"), MAPS, (3, 3, 67, 2))
add("depthwise-blur", lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"), (1, 301, 403, 3), (7, 7, 3, 1))
add("depthwise-input-gradient", gradient(lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME")), MAPS, (3, 3, 67, 1))
add("max-pool-few", lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), (16, 121, 119, 3))
add("max-pool-gradient", gradient(lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME")), MAPS)
add("average-pool-gradient", gradient(lambda x: tf.nn.avg_pool2d(x, 2, 2, "SAME")), MAPS)
add("average-pool-3d", lambda x: tf.nn.avg_pool3d(x, 2, 2, "VALID"), (1, 17, 33, 35, 19))
add("max-pool-bytes", lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), of(np.uint8, *MAPS))
add("max-pool-int32", lambda x: tf.nn.max_pool2d(x, 3, 1, "SAME"), of(np.int32, *MAPS))
add("max-pool-3d-gradient", gradient(lambda x: tf.nn.max_pool3d(x, 2, 2, "VALID")), (1, 17, 33, 35, 19))

# Images, signals, random numbers and strings.
add("resize-bytes", lambda x: tf.image.resize(x, [299, 299]), lambda: picture(487, 641))
add("resize-area", lambda x: tf.image.resize(x, [151, 149], "area"), (1, 487, 641, 3))
add("resize-antialias", lambda x: tf.image.resize(x, [151, 149], antialias=True), (1, 487, 641, 3))
add("resize-gradient", gradient(lambda x: tf.image.resize(x, [74, 82])), MAPS)
add("rgb-to-hsv", tf.image.rgb_to_hsv, lambda: picture(487, 641) / np.float32(255))
add("adjust-contrast", lambda x: tf.image.adjust_contrast(x, 1.3), (1, 487, 641, 3))
add("decode-jpeg-gray", tf.io.decode_jpeg, encoded(lambda x: tf.io.encode_jpeg(x[..., :1])))
add("decode-jpeg-progressive", tf.io.decode_jpeg, encoded(lambda x: tf.io.encode_jpeg(x, progressive=True, chroma_downsampling=False)))
add("fft-2d", lambda x: tf.abs(tf.signal.rfft2d(x)), (3, 240, 320))
add("fft-inverse", lambda a, b: tf.signal.irfft(tf.complex(a, b)), (301, 513), (301, 513))
add("random-uniform", lambda s: tf.random.stateless_uniform(ODD, s), ids(99, 2))
add("random-truncated", lambda s: tf.random.stateless_truncated_normal(ODD, s), ids(99, 2))
add("random-integers", lambda s: tf.random.stateless_uniform(ODD, s, 0, 1000, tf.int32), ids(99, 2))
add("multinomial-many", lambda x, s: tf.random.stateless_categorical(x, 3, s), (20011, 9), ids(99, 2))
add("string-to-number", tf.strings.to_number, numerals)
add("substring", lambda a: tf.strings.length(tf.strings.substr(a, 2, 9)), words)
add("bigrams", lambda x: tf.strings.length(tf.strings.ngrams(tf.strings.split(x), 2).values), text)
add("unicode-decode", lambda x: tf.strings.unicode_decode(x, "UTF-8").values, text)
add("unique-strings", lambda x: tf.unique(tf.strings.split(x).values)[1], text)
add("parse-sparse", lambda x: tf.concat([s.values for s in tf.io.parse_example(x, {f"f{k}": tf.io.VarLenFeature(tf.int64) for k in range(6)}).values()], 0), sparse_examples)
