"""Flags, logging and record files behave as they did on TF 1.15."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_the_program_prints_what_it_printed_on_tf1():
    # absl's flags are global, so the program gets a process of its own.
    done = subprocess.run(
        [sys.executable, str(HERE / "host_program.py"), "--steps=7", "extra"],
        env={**os.environ, "PYTHONPATH": str(HERE.parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == (HERE / "host_program.out").read_text(encoding="utf-8")
