"""Runs one script under watch, in a process of its own."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import functools
import os
import runpy
import sys
import threading
import traceback
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels
from tensorflow.python.ops import init_ops

from . import guard, host, random_ops, watch_sessions
from .draws import Draws
from .recorder import Recorder

VERSION = tf.__version__
_IS_TF1 = VERSION.startswith("1.")
_SHARED_WITH_KERAS = ("VarianceScaling", "Orthogonal", "he_normal", "he_uniform", "lecun_normal", "lecun_uniform")


def warm_up() -> None:
    """Set up the table of kernels once for all scripts. A graph or a tensor would start threads, which a fork loses."""
    kernels.get_registered_kernels_for_op("NoOp")


def run(job: dict[str, Any]) -> NoReturn:
    """`job` is described by `migrator.verify.interpreter.Job`. This never returns: the caller is a forked server."""
    try:
        _redirect(job["output"])
        os.chdir(job["folder"])
        draws = Draws(job["draws_by_shape"])
        recorder = Recorder(job["output"], job["steps"], draws)
        _prepare(job, recorder, draws)
        error = _execute(job["command"])
        recorder.end("failed" if error else "finished", error)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(70)


def _redirect(output: str) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(os.path.join(output, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)


def _prepare(job: dict[str, Any], recorder: Recorder, draws: Draws) -> None:
    folder = os.getcwd()
    if job["old"] and not _IS_TF1:
        _pose_as_tf1(folder)
        _watch_keras_3(recorder)
    if job["eager"]:
        tf.config.run_functions_eagerly(True)
    random_ops.install(draws)
    watch_sessions.install(recorder, draws, job["counts_leftovers"])
    if not _IS_TF1:
        from . import watch_functions

        watch_functions.install(recorder, draws)
    host.install(folder)
    guard.install(folder, job["protected"])


def _pose_as_tf1(folder: str) -> None:
    """Give the program's own files `compat.v1` when they import TensorFlow. Libraries get the real one."""
    v1, real_import = tf.compat.v1, builtins.__import__
    v1.disable_v2_behavior()
    _restore_initializers(v1)

    def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        top, _, rest = name.partition(".")
        if level or top != "tensorflow" or not host.is_program((globals or {}).get("__file__"), folder):
            return real_import(name, globals, locals, fromlist, level)
        is_public = rest and rest.partition(".")[0] not in ("compat", "python", "core", "contrib", "examples", "keras")
        module = real_import(f"tensorflow.compat.v1.{rest}" if is_public else name, globals, locals, fromlist, level)
        return module if rest and fromlist else v1

    builtins.__import__ = import_
    removed = {"float": float, "int": int, "bool": bool, "object": object, "str": str, "complex": complex}
    for alias, meaning in {**removed, "Inf": np.inf, "NaN": np.nan, "float_": np.float64}.items():
        vars(np).setdefault(alias, meaning)


def _restore_initializers(v1: Any) -> None:
    """`tf_upgrade_v2` writes these names, and under Keras 3 they draw from stateless ops, which cannot be matched."""
    with contextlib.suppress(ImportError, AttributeError):  # No Keras that TensorFlow can use.
        for name in _SHARED_WITH_KERAS:
            setattr(v1.keras.initializers, name, getattr(init_ops, name))


def _watch_keras_3(recorder: Recorder) -> None:
    """Without tf_keras, `tf.keras` is Keras 3, whose layers keep their variables out of a graph's collections."""
    keras = sys.modules.get("keras")
    if keras is None or keras.__version__.startswith("2."):
        return
    real_init = keras.Layer.__init__

    @functools.wraps(real_init)
    def init(*args: Any, **kwargs: Any) -> None:
        recorder.used_keras_3 = True
        real_init(*args, **kwargs)

    keras.Layer.__init__ = init


def _execute(command: list[str]) -> str | None:
    """Run the script as `python` would. Returns why it failed, if it did."""
    sys.argv = list(command)
    script = os.path.abspath(command[0])
    sys.path[:0] = [os.path.dirname(script), os.getcwd()]
    atexit._clear()  # Only the script's own handlers are to run.
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            return (
                f"it exited with status {int(stop.code)}" if isinstance(stop.code, int) else f"it exited: {stop.code}"
            )
    except BaseException as error:
        traceback.print_exc()
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            f" ({os.path.relpath(at.filename)}:{at.lineno})"
            for at in frames
            if host.is_program(at.filename, os.getcwd())
        ]
        headline = next((line for line in str(error).splitlines() if line.strip()), "")
        return f"{type(error).__name__}: {headline[:300]}{''.join(places[-1:])}"
    threading._shutdown()  # type: ignore[attr-defined]  # It ends the main thread, and waits for the others.
    atexit._run_exitfuncs()
    return None
