"""Times Troupe beside the runtimes that a user would pick instead, and says whether the suite's goals are met."""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ENVIRONMENT = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "NO_GCE_CHECK": "true", "PYTHONPATH": str(HERE), "PYTHONDONTWRITEBYTECODE": "1"}
TENSORFLOW, OTHERS, INFER_ONLY = ["tensorflow", "onednn"], ["xla", "litert", "onnxruntime"], ["litert", "onnxruntime"]
GOALS = {"models": (1.0, 1.35), "ops": (0.8, 1.5)}  # The least ratio of any row, and the least geometric mean.
TOLERANCE = 2e-3  # Of an output's largest magnitude.


class Failure(Exception):
    """A runtime could not give a measurement."""


def onnxruntime_python() -> Path:
    prefix = CACHE / "troupe-onnxruntime"
    if not (prefix / "bin" / "python").exists():
        packages = ["onnxruntime=*=*cpu*", "onnx", "python=3.12"]
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *packages], stdout=sys.stderr, check=True)
    return prefix / "bin" / "python"


class Peer:
    """A process that stays for the whole run, and sleeps while the others are timed."""

    def __init__(self, kind: str, stack: contextlib.ExitStack) -> None:
        python = onnxruntime_python() if kind == "onnxruntime" else sys.executable
        env = ENVIRONMENT | {"TF_ENABLE_ONEDNN_OPTS": str(int(kind in ("onednn", "xla")))}
        self.kind, pipe = kind, subprocess.PIPE
        self.process = stack.enter_context(subprocess.Popen([python, HERE / "peer.py", kind], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env, text=True))

    def time(self, folder: Path, seconds: float) -> float:
        assert self.process.stdin and self.process.stdout
        if self.process.poll() is None:
            print(json.dumps([str(folder), seconds]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline() or '{"error": "its process ended"}')
        if "error" in answer:
            raise Failure(answer["error"])
        time.sleep(0.1)  # Lets its threads stop spinning.
        return answer["median_s"]

    def answer(self, folder: Path) -> np.ndarray:
        self.time(folder, 0)
        return np.load(folder / f"{self.kind}.npy")


class Troupe:
    kind = "troupe"

    def __init__(self, command: str, recycles: bool) -> None:
        self.command, self.flags = shlex.split(command), ["--recycle"] if recycles else []

    def call(self, *words: str | Path) -> str:
        done = subprocess.run([*self.command, *words], capture_output=True, text=True, timeout=300, check=False)
        if done.returncode:
            raise Failure(" ".join((done.stderr or done.stdout).split())[-150:])
        return done.stdout

    def time(self, folder: Path, seconds: float) -> float:
        report = self.call("bench", "--plan", folder / "plan.json", "--seconds", str(seconds), "--json", *self.flags)
        return json.loads(report)["median_s"]

    def answer(self, folder: Path) -> np.ndarray:
        with tempfile.TemporaryDirectory() as out:
            self.call("run", "--plan", folder / "plan.json", "--out", out)
            return np.load(Path(out) / "0.npz")["y"]


def check(got: np.ndarray, want: np.ndarray) -> None:
    if got.shape != want.shape:
        raise Failure(f"wrong shape {got.shape}")
    error = np.abs(got.astype(float) - want.astype(float)).max() / np.abs(want.astype(float)).max()
    if not error <= (TOLERANCE if want.dtype.kind == "f" else 0):
        raise Failure(f"wrong answer, by {error:.2g} of the largest value")


def measure(folder: Path, troupe: Troupe, peers: dict[str, Peer], rounds: int, seconds: float) -> tuple[dict[str, float], dict[str, str]]:
    """Returns the median of each runtime that ran, and why each other one didn't, or had a wrong answer."""
    want, faults = peers["tensorflow"].answer(folder), {}
    candidates: list[Peer | Troupe] = [*peers.values(), troupe]
    sides: list[Peer | Troupe] = []
    for side in candidates:
        if side.kind == "freeze" or (side.kind in INFER_ONLY and (folder / "trains").exists()):
            continue
        try:
            if side.kind == "onnxruntime":
                peers["freeze"].time(folder, 0)
            got = side.answer(folder)
            sides += [side] if side is troupe else []
            check(got, want)
            sides += [] if side is troupe else [side]
        except Failure as failure:
            faults[side.kind] = str(failure)
    turns = [[side.time(folder, seconds) for side in sides] for _ in range(rounds)]
    return {side.kind: statistics.median(times) for side, times in zip(sides, zip(*turns))}, faults


def build(suite: Path, names: list[str]) -> dict[str, Path]:
    sources = [suite, *(HERE / name for name in ("build.py", "networks.py", "workload.py"))]
    root = CACHE / "troupe-bench" / f"field-{hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest()[:12]}"
    done = subprocess.run([sys.executable, HERE / "build.py", suite, root, *names], env=ENVIRONMENT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(2)
    return {name: root / name for name in done.stdout.split()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("troupe", help="the troupe command")
    parser.add_argument("suite", choices=GOALS)
    parser.add_argument("names", nargs="*", help="workloads (default: all)")
    parser.add_argument("--file", type=Path, help="take the workloads from this file's SUITE")
    parser.add_argument("--seconds", type=float, help="length of one timed run (default: 0.5 for models, 0.1 for ops)")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each runtime; 0 only builds, converts and checks")
    parser.add_argument("--recycle", action="store_true", help="have Troupe's caller give each result's memory back")
    parser.add_argument("--why", action="store_true", help="say why a peer is left out of a row")
    args = parser.parse_intermixed_args()
    folders = build(args.file or HERE / f"{args.suite}.py", args.names)
    kinds = TENSORFLOW + (OTHERS if args.suite == "models" else [])
    least, mean_goal = GOALS[args.suite]
    seconds, ratios, failed = args.seconds or (0.5 if args.suite == "models" else 0.1), {}, 0
    print(f"{'milliseconds':<26}" + "".join(f"{kind:>12}" for kind in [*kinds, "troupe", "best/troupe"]))
    with contextlib.ExitStack() as stack:
        peers = {kind: Peer(kind, stack) for kind in kinds + (["freeze"] if "onnxruntime" in kinds else [])}
        for name, folder in folders.items():
            times, faults = measure(folder, Troupe(args.troupe, args.recycle), peers, args.rounds, seconds)
            row = f"{name:<26}" + "".join(f"{times[kind] * 1e3:12.3f}" if kind in times else f"{'-':>12}" for kind in [*kinds, "troupe"])
            if "troupe" in times:
                ratios[name] = min(t for kind, t in times.items() if kind != "troupe") / times["troupe"]
                row += f"{ratios[name]:12.2f}" + ("  MISSED" if ratios[name] < least else "")
            failed += "troupe" in faults
            print(row + "".join(f"  {kind} FAILED: {why}" for kind, why in faults.items() if args.why or kind == "troupe"), flush=True)
    mean, missed = statistics.geometric_mean(ratios.values() or [1]), sum(ratio < least for ratio in ratios.values())
    print(f"{len(ratios) - missed} of {len(folders)} rows reach {least}, {failed} failed; geometric mean {mean:.2f}, goal {mean_goal}")
    return int(bool(missed or failed or mean < mean_goal))


if __name__ == "__main__":
    sys.exit(main())
