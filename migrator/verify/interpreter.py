"""A Python with TensorFlow loaded, which runs scripts under the probe."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from migrator.errors import MigrationError
from migrator.verify.recording import Recording, read_recording

_START_UP_SECONDS = 300
# Loads the probe by path: the other interpreter need not have this project installed.
_BOOTSTRAP = """
import importlib, importlib.util, os, sys
sys.path[:] = [entry for entry in sys.path if entry]
spec = importlib.util.spec_from_file_location("_verify_probe", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
if os.environ.pop("VERIFY_OLD_SIDE") and importlib.util.find_spec("tf_keras"):
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
importlib.import_module("_verify_probe.server").serve(sys.argv[2:])
"""
_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",  # GPU kernels are not repeatable.
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "MPLBACKEND": "Agg",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8",
    "PYTHONDONTWRITEBYTECODE": "1",
}


@dataclass(frozen=True)
class Job:
    """`command` is a script and its arguments, run in `folder`. The empty folder `output` gets the recording."""

    folder: Path
    command: Sequence[str]
    output: Path
    protected: Sequence[Path] = ()
    steps: int | None = None
    timeout: float = 600
    eager: bool = False  # Switch tf.function off.
    draws_by_shape: bool = False  # Let draws of one shape be equal, so that their order cannot matter.
    counts_leftovers: bool = False  # See `probe/watch_sessions.py`.


class Interpreter:
    """Starts at once and loads in the background. `old` makes TensorFlow 2 pose as TensorFlow 1.

    Those of `imports` that exist are loaded once for all scripts.
    """

    def __init__(
        self, python: str | os.PathLike[str] | None = None, *, old: bool = False, imports: Sequence[str] = ()
    ) -> None:
        if not hasattr(os, "fork"):
            raise MigrationError("verify needs Linux, macOS or WSL")
        self.python, self.old = os.fspath(python or sys.executable), old
        self._version: str | None = None
        self._unread = b""
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        # Importing TensorFlow 2 sets this, and TensorFlow 1.15 would then start in eager mode.
        inherited = {name: value for name, value in os.environ.items() if name != "TF2_BEHAVIOR"}
        try:
            self._process = subprocess.Popen(
                [self.python, "-c", _BOOTSTRAP, str(Path(__file__).with_name("probe") / "__init__.py"), *imports],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                bufsize=0,
                env={**inherited, **_ENVIRONMENT, "VERIFY_OLD_SIDE": "1" * old},
                start_new_session=True,
            )
        except OSError as error:
            self._log.close()
            raise MigrationError(f"cannot start {self.python}: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._answers = self._process.stdin, self._process.stdout

    def __enter__(self) -> Interpreter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def version(self) -> str:
        """TensorFlow's version. Waits until it is loaded."""
        if self._version is None:
            self._version = self._answer(_START_UP_SECONDS)
        if self._version is None:
            raise MigrationError(f"{self.python} did not load TensorFlow in {_START_UP_SECONDS} seconds")
        return self._version

    def run(self, job: Job, progress: Callable[[int], None] = lambda updates: None) -> Recording:
        """Run one script. However this returns, no process of the script's group is left."""
        version = self.version
        job.output.mkdir(parents=True, exist_ok=True)
        self._requests.write(json.dumps({**vars(job), "old": self.old}, default=str).encode() + b"\n")
        child = int(self._answer(None) or "")
        deadline, status = time.monotonic() + job.timeout, None
        try:
            while (status := self._answer(min(0.5, job.timeout))) is None and time.monotonic() < deadline:
                with contextlib.suppress(OSError, ValueError):
                    progress(int((job.output / "progress").read_bytes()))
        finally:
            if status is None:
                for kill in (os.killpg, os.kill):  # It may not lead a group yet.
                    with contextlib.suppress(OSError):
                        kill(child, signal.SIGKILL)
                self._answer(10)
        recording = read_recording(job.output, version)
        recording.printed = recording.printed.replace(str(job.folder), ".")
        if status is None:
            recording.how, recording.error = "timed out", f"it was still running after {job.timeout:g} seconds"
        elif recording.how == "died":
            code = os.waitstatus_to_exitcode(int(status))
            recording.error = f"its process ended with {f'signal {-code}' if code < 0 else f'status {code}'}"
        return recording

    def close(self) -> None:
        self._requests.close()  # A loaded server now ends its script, then itself.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2 if self._version else 0)
        self._process.kill()
        self._process.wait()
        self._answers.close()
        self._log.close()

    def _answer(self, timeout: float | None) -> str | None:
        while b"\n" not in self._unread:
            if not select.select([self._answers], [], [], timeout)[0]:
                return None
            if not (data := self._answers.read(4096)):
                self._log.seek(0)
                last = "".join(self._log.read().decode(errors="replace").strip().splitlines()[-1:])
                raise MigrationError(
                    f"{self.python} cannot run TensorFlow ({last or 'it ended without a message'}); "
                    "install it there, or name another interpreter with --python or --tf1-python"
                )
            self._unread += data
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode()
