#!/usr/bin/env python3
"""Estimates, with llvm-mca, how near the NEON routines' inner loops come to a core's peak of multiply-adds."""

from __future__ import annotations

import argparse
import re
import subprocess

CORES = ["neoverse-n1", "neoverse-v2", "apple-m1"]
ROUTINES = ["stripFloat32", "stripRowFloat32", "dotsFloat32", "stencilFloat32", "stripFloat64", "expFloat32", "tanhFloat32"]
ITERATIONS = 200
# With so many sums, none waits for its own last result.
PEAK_LOOP = [f"fmla v{i}.4s, v30.4s, v31.s[0]" for i in range(24)]


def output(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def multiply_adds(loop: list[str]) -> int:
    return sum(instruction.startswith(("fmla", "fmls")) for instruction in loop)


def hottest_loop(binary: str, routine: str) -> list[str]:
    """Returns the innermost loop that has the most multiply-adds, without its branch."""
    listing = output("llvm-objdump", "--no-show-raw-insn", f"--disassemble-symbols={routine}NEON", binary)
    code = {int(address, 16): instruction for address, instruction in re.findall(r"^ +(\w+):\s+(.*)$", listing, re.MULTILINE)}
    loops = []
    for end, instruction in code.items():
        if (branch := re.match(r"b\.\w+\s+(0x\w+)", instruction)) and (start := int(branch[1], 16)) < end:
            loops.append([code[address] for address in range(start, end, 4)])
    return max((loop for loop in loops if not any("<" in instruction for instruction in loop)), key=multiply_adds)


def per_cycle(loop: list[str], core: str) -> float:
    report = output("llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", text="\n".join(loop))
    return multiply_adds(loop) * ITERATIONS / int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="troupe, built with GOARCH=arm64")
    parser.add_argument("routines", nargs="*", default=ROUTINES, help="names in a routines_arm64.s, without NEON")
    args = parser.parse_args()
    peaks = {core: per_cycle(PEAK_LOOP, core) for core in CORES}
    print("routine", *(f"{core} ({peak:.1f} a cycle)" for core, peak in peaks.items()), sep="\t")
    for routine in args.routines:
        loop = hottest_loop(args.binary, routine)
        print(routine, *(f"{per_cycle(loop, core) / peak:.0%}" for core, peak in peaks.items()), sep="\t")


if __name__ == "__main__":
    main()
