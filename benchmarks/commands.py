"""Whole processes of `tf2-migrate`, against `tf_upgrade_v2` and against itself on a smaller tree."""

from __future__ import annotations

import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus

_SCRIPT = corpus.FIXTURES / "scoped-gan/tf1/main.py"
_SCRIPT_ROUNDS = 5


class Cost(NamedTuple):
    wall: float
    cpu: float  # of all its processes
    mebibytes: float  # of the largest

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} s of CPU, {self.mebibytes:.0f} MiB"


def measure(folder: Path, program: str, *arguments: str | Path) -> Cost:
    """Status 1 is a refusal, which the fixtures include. Any other failure must not pass for speed."""
    # An installed package has its bytecode, so neither side may be made to compile on each start.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    log = folder / "log"
    with log.open("wb") as output:
        start = time.perf_counter()
        command = [Path(sysconfig.get_path("scripts"), program), *arguments]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    text = log.read_text(errors="replace")
    if process.returncode not in (0, 1) or "Traceback (most recent" in text or " TM902 " in text:
        raise SystemExit(f"{program} failed:\n{text[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def _comparison(title: str, ours: Cost, theirs: Cost) -> Iterator[str]:
    yield f"{title}: {theirs.wall / ours.wall:.1f} times as fast ({theirs.cpu / ours.cpu:.1f} by CPU time)"
    yield f"  tf2-migrate    {ours}"
    yield f"  tf_upgrade_v2  {theirs}"


def script(scratch: Path) -> Iterator[str]:
    rounds = [
        (
            measure(scratch, "tf2-migrate", "diff", _SCRIPT),
            measure(scratch, "tf_upgrade_v2", "--infile", _SCRIPT, "--outfile", "upgraded.py"),
        )
        for _ in range(_SCRIPT_ROUNDS)
    ]
    ours, theirs = map(min, zip(*rounds, strict=True))
    yield from _comparison("diff on one script", ours, theirs)


def tree(scratch: Path, lines: int) -> Iterator[str]:
    lines = corpus.build(scratch / "tree", lines)
    ours = measure(scratch, "tf2-migrate", "apply", "tree", "--out", "migrated")
    theirs = measure(scratch, "tf_upgrade_v2", "--intree", "tree", "--outtree", "upgraded")
    yield from _comparison(f"apply on {lines:,} lines", ours, theirs)


def scale(scratch: Path, lines: int) -> Iterator[str]:
    sizes = {name: corpus.build(scratch / name, size) for name, size in (("small", lines // 10), ("large", lines))}
    small, large = (measure(scratch, "tf2-migrate", "apply", name, "--out", f"{name}-migrated") for name in sizes)
    growth = f"{large.wall / small.wall:.1f} times the time ({large.cpu / small.cpu:.1f} by CPU time)"
    yield f"{sizes['large'] / sizes['small']:.1f} times the input: {growth}"
    yield f"  {sizes['small']:7,} lines  {small}"
    yield f"  {sizes['large']:7,} lines  {large}"
