"""Whole processes of `tf2-migrate`, against `tf_upgrade_v2` and against itself on a smaller tree."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import corpus

_SCRIPT = corpus.FIXTURES / "scoped-gan/tf1/main.py"
_SCRIPT_ROUNDS = 5
_CRASH = re.compile(r"^Traceback \(most recent| TM902 ", re.MULTILINE)


class Cost(NamedTuple):
    wall: float
    cpu: float  # of all its processes
    mebibytes: float  # of the largest
    failure: str = ""  # the end of its output, if it crashed

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} s of CPU, {self.mebibytes:.0f} MiB"


def measure(folder: Path, program: str, *arguments: str | Path) -> Cost:
    """A crash must not pass for speed."""
    cost = _run(folder, program, *arguments)
    if cost.failure:
        raise SystemExit(f"{program} failed:\n{cost.failure}")
    return cost


def _run(folder: Path, program: str, *arguments: str | Path) -> Cost:
    """Status 1 is a refusal, unless the output shows a crash."""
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
    has_failed = _CRASH.search(text) if process.returncode == 1 else process.returncode != 0
    failure = f"{text[-2000:]}\nexit status {process.returncode}" if has_failed else ""
    mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(wall, usage.ru_utime + usage.ru_stime, mebibytes, failure)


def _warm_up(scratch: Path) -> None:
    """The first start writes bytecode and fills the disk cache."""
    measure(scratch, "tf2-migrate", "scan", _SCRIPT)
    measure(scratch, "tf_upgrade_v2", "--help")


def _total(costs: Sequence[Cost]) -> Cost:
    return Cost(sum(one.wall for one in costs), sum(one.cpu for one in costs), max(one.mebibytes for one in costs))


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


def tree(scratch: Path, projects: Path, copies: int) -> Iterator[str]:
    script = Path(__file__).with_name("upgrade_crashes.py")
    command = [sys.executable, script, projects]
    left_out = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True).splitlines()
    if left_out:
        yield f"left out, since tf_upgrade_v2 crashes on them: {', '.join(left_out)}"
    for project in _projects_in(projects):
        for number in range(copies) if project.name not in left_out else ():
            shutil.copytree(project, scratch / "tree" / str(number) / project.name, symlinks=True)
    _warm_up(scratch)
    ours = measure(scratch, "tf2-migrate", "apply", "tree", "--out", "migrated")
    theirs = measure(scratch, "tf_upgrade_v2", "--intree", "tree", "--outtree", "upgraded")
    yield from _comparison(f"apply on {corpus.lines_in(scratch / 'tree'):,} lines", ours, theirs)


def scan(scratch: Path, projects: Path) -> Iterator[str]:
    """Either tool may crash on real code, which saves it time. So the ratio is also given without those projects."""
    _warm_up(scratch)
    costs: dict[Path, tuple[Cost, Cost]] = {}
    for project in _projects_in(projects):
        ours = _run(scratch, "tf2-migrate", "scan", project)
        options = ("--outtree", f"upgraded-{project.name}", "--copyotherfiles", "")  # It takes any word for true.
        theirs = _run(scratch, "tf_upgrade_v2", "--intree", project, *options)
        costs[project] = ours, theirs
        crashed = [name for name, cost in (("tf2-migrate", ours), ("tf_upgrade_v2", theirs)) if cost.failure]
        note = f" ({' and '.join(crashed)} crashed)" if crashed else ""
        yield f"{ours.wall:7.2f} s {theirs.wall:7.2f} s  {project.name}{note}"
    finished = {project: pair for project, pair in costs.items() if not any(cost.failure for cost in pair)}
    for title, chosen in ((f"all {len(costs)} projects", costs), (f"the {len(finished)} without a crash", finished)):
        if chosen:
            ours, theirs = map(_total, zip(*chosen.values(), strict=True))
            yield from _comparison(f"scan of {title}, {sum(map(corpus.lines_in, chosen)):,} lines", ours, theirs)
    slowest = max(costs, key=lambda project: costs[project][0].wall)
    yield f"the longest scan: {costs[slowest][0].wall:.2f} s, for {slowest.name}"


def _projects_in(folder: Path) -> list[Path]:
    projects = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    if not projects:
        raise SystemExit(f"{folder} has no sub-folders")
    return projects


def scale(scratch: Path, lines: int) -> Iterator[str]:
    sizes = {name: corpus.build(scratch / name, size) for name, size in (("small", lines // 10), ("large", lines))}
    small, large = (measure(scratch, "tf2-migrate", "apply", name, "--out", f"{name}-migrated") for name in sizes)
    growth = f"{large.wall / small.wall:.1f} times the time ({large.cpu / small.cpu:.1f} by CPU time)"
    yield f"{sizes['large'] / sizes['small']:.1f} times the input: {growth}"
    yield f"  {sizes['small']:7,} lines  {small}"
    yield f"  {sizes['large']:7,} lines  {large}"
