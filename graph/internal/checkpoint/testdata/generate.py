"""Has TensorFlow write the checkpoints beside this file."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf  # type: ignore[import-untyped]

HERE = Path(__file__).parent
NUMERIC_TYPES = ["bool", "bfloat16", "complex64", "complex128"]
NUMERIC_TYPES += [f"float{bits}" for bits in (16, 32, 64)]
NUMERIC_TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]

# A tensor's name, the slice of it that is saved, and that slice's values.
Piece = tuple[str, str, object]


def save(prefix: Path, pieces: list[Piece]) -> str:
    names, slices, values = zip(*pieces, strict=True)
    tf.raw_ops.SaveV2(
        prefix=str(prefix), tensor_names=names, shape_and_slices=slices, tensors=values
    )
    return str(prefix)


def save_whole() -> None:
    pieces: list[Piece] = [
        (name, "", tf.cast([[0, 1, 2], [3, 4, 5]], name)) for name in NUMERIC_TYPES
    ]
    pieces += [
        ("scalar", "", np.float32(2.5)),
        ("empty", "", np.zeros((2, 0), np.float32)),
        ("strings", "", [[b"", b"a\0b"], [b"\xff", b"x" * 200]]),
        ("no strings", "", tf.constant([], tf.string)),
    ]
    save(HERE / "whole", pieces)


def save_sliced() -> None:
    cube = np.arange(120, dtype=np.int32).reshape(4, 5, 6)
    first: list[Piece] = [
        ("cube/whole", "", cube),
        ("cube/rows", "4 5 6 0,1:-:-", cube[:1]),
        ("cube/boxes", "4 5 6 -:0,2:0,6", cube[:, :2]),
        ("cube/boxes", "4 5 6 0,3:2,3:4,2", cube[:3, 2:, 4:]),
        ("words", "2 2 -:0,1", [["a"], ["ccc"]]),
    ]
    # These starts take from one to nine bytes in a key.
    starts = [63, 64, 8191, 8192, 2**20, 2**40, 2**55]
    first += [("sparse", f"{2**56} {s},1", np.array([s], np.int64)) for s in starts]
    second: list[Piece] = [
        ("cube/rows", "4 5 6 1,3:-:-", cube[1:]),
        ("cube/boxes", "4 5 6 -:2,3:0,4", cube[:, 2:, :4]),
        ("cube/boxes", "4 5 6 3,1:2,3:4,2", cube[3:, 2:, 4:]),
        ("words", "2 2 -:1,1", [["bb"], [""]]),
    ]
    with tempfile.TemporaryDirectory(dir=HERE) as parts:
        tf.raw_ops.MergeV2Checkpoints(
            checkpoint_prefixes=[
                save(Path(parts, "first"), first),
                save(Path(parts, "second"), second),
            ],
            destination_prefix=str(HERE / "sliced"),
            delete_old_dirs=False,
        )


if __name__ == "__main__":
    save_whole()
    save_sliced()
