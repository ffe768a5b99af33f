"""Writes numpy.npz beside this file: arrays in each form that NumPy can give them."""

import zipfile
from pathlib import Path

import numpy as np

NUMERIC_CODES = ["b1", "f2", "f4", "f8", "c8", "c16"]
NUMERIC_CODES += [f"{kind}{width}" for kind in "iu" for width in (1, 2, 4, 8)]


def arrays() -> dict[str, np.ndarray]:
    counts = np.arange(6).reshape(2, 3)
    found: dict[str, np.ndarray] = {}
    for code in NUMERIC_CODES:
        values = counts + 1j if code.startswith("c") else counts
        found[f"little/{code}"] = values.astype("<" + code)
        found[f"big/{code}"] = values.astype(">" + code)
    words = np.array([["", "a\0b"], ["naïve", "数🙂"]])
    return found | {
        "scalar": np.array(2.5, np.float32),
        "empty": np.zeros((2, 0, 3), np.int64),
        "fortran": np.asfortranarray(np.arange(24, dtype=np.int32).reshape(2, 3, 4)),
        "bytes": np.char.encode(words, "utf-8"),
        "unicode": words,
        "unicode/big/fortran": np.asfortranarray(words.astype(">U5")),
    }


def main() -> None:
    members = [(key, array, (1, 0)) for key, array in arrays().items()]
    members += [(f"version:{v}", np.array([v], np.uint8), (v, 0)) for v in (2, 3)]
    with zipfile.ZipFile(Path(__file__).with_name("numpy.npz"), "w") as archive:
        for key, array, version in members:
            info = zipfile.ZipInfo(key + ".npy")
            info.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(info, "w") as member:
                np.lib.format.write_array(member, array, version)


if __name__ == "__main__":
    main()
