"""On TensorFlow's Python: build.py SUITE_FILE ROOT [NAME...] writes the missing ROOT/NAME folders, and prints every name."""

from __future__ import annotations

import json
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from workload import Workload


def write(folder: Path, workload: Workload) -> None:
    """Numbers are fed. Strings are held in variables, since Python would take longer to convert them than the op takes."""
    root = tf.Module()
    root.state = workload.state
    root.held = {str(k): tf.Variable(x) for k, x in enumerate(workload.inputs) if x.dtype == object}
    fed: dict[str, Any] = {f"x{k}": x for k, x in enumerate(workload.inputs) if x.dtype != object}

    @tf.function(autograph=False)
    def serve(**feeds: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = [feeds[f"x{k}"] if f"x{k}" in feeds else root.held[str(k)].read_value() for k in range(len(workload.inputs))]
        return {"y": workload.function(*inputs)}

    signature = serve.get_concrete_function(**{key: tf.TensorSpec(x.shape, x.dtype, key) for key, x in fed.items()})
    tf.saved_model.save(root, str(folder / "model"), signature)
    np.savez(folder / "inputs.npz", **fed)
    step = {"signature": "serving_default", "feeds": {key: f"inputs.npz[{key}]" for key in fed}}
    (folder / "plan.json").write_text(json.dumps({"model": "model", "steps": [step]}) + "\n")
    if workload.trains:
        (folder / "trains").touch()


def main(suite_file: str, root: Path, names: list[str]) -> None:
    suite = runpy.run_path(suite_file)["SUITE"]
    if unknown := [name for name in names if name not in suite]:
        sys.exit(f"no workload {unknown[0]}; there are {', '.join(suite)}")
    for name in names or suite:
        if not (root / name).exists():
            draft = root / f"{name}.draft"  # A folder gets its real name only when it is whole.
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            keras.utils.set_random_seed(1)  # Seeds NumPy too.
            write(draft, suite[name]())
            draft.rename(root / name)
        print(name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
