"""Builds what a comparison needs, once, in a folder outside the repository."""

from __future__ import annotations

import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "troupe-bench"


def digest(*sources: str) -> str:
    return hashlib.sha256(b"".join((HERE / name).read_bytes() for name in sources)).hexdigest()[:12]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@functools.cache
def tensorflow_python() -> str:
    return output_of(HERE / "setup")


def plans(names: list[str]) -> dict[str, Path]:
    """Returns each workload's folder. A change to the sources that describe them starts a fresh set."""
    root = ROOT / f"plans-{digest('workloads.py', 'graphs.py', 'models.py', 'plans.py')}"
    if missing := [name for name in dict.fromkeys(names) if not (root / name).exists()]:
        subprocess.run([tensorflow_python(), HERE / "workloads.py", root, *missing], stdout=sys.stderr, check=True)
    return {name: root / name for name in names}


@functools.cache
def tf_bench() -> Path:
    """Returns tf_bench.c, compiled against the TensorFlow that tensorflow_python() imports."""
    program = ROOT / f"tf_bench-{digest('tf_bench.c')}"
    if not program.exists():
        locate = "import importlib.util; print(importlib.util.find_spec('tensorflow').origin)"
        package = Path(output_of(tensorflow_python(), "-c", locate)).parent
        library = (package / "libtensorflow_cc.so.2").resolve()
        ROOT.mkdir(parents=True, exist_ok=True)
        linking = [str(library), f"-Wl,-rpath,{library.parent}", "-Wl,--allow-shlib-undefined"]
        output_of("cc", "-O2", "-Wall", f"-I{package / 'include'}", HERE / "tf_bench.c", "-o", program, *linking)
    return program
