"""Flags, logging and record files behave as they did on TF 1.15."""

import os
import subprocess
import sys
from pathlib import Path

from migrator.support.host import tf_logging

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


def test_log_first_n_counts_each_line_apart(monkeypatch):
    # TF1 documents this, but in 1.15 all lines share one count.
    logged = []
    monkeypatch.setitem(vars(tf_logging), "log", lambda level, message, *args: logged.append(message % args))
    for step in range(4):
        tf_logging.log_first_n(tf_logging.INFO, "a%d", 2, step)
        tf_logging.log_first_n(tf_logging.INFO, "b%d", 1, step)
    assert logged == ["a0", "b0", "a1"]
