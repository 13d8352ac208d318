"""Objects that a training loop calls before and after each step. They get None where a session stood."""

from __future__ import annotations

import dataclasses
import inspect
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from migrator.support.checkpoints import VariableCheckpoints
from migrator.support.hints import Nest
from migrator.support.library.estimator.specs import ModelScaffold
from migrator.support.library.summaries import FileWriter
from migrator.support.scopes import get_or_create_global_step


@dataclasses.dataclass
class HookArgs:
    """What a hook wants to see of the next step: tensors that it holds, or variables."""

    fetches: Nest
    feed: Mapping | None = None


@dataclasses.dataclass
class HookValues:
    results: Nest


class HookContext:
    stop_requested = False
    original_args = HookArgs(None)  # what the loop itself asks of this step

    def request_stop(self) -> None:
        self.stop_requested = True


class Hook:
    def begin(self) -> None:
        """Called after `model_fn`, in the same trace."""

    def after_create_session(self, session: None, coord: None) -> None:
        """Called once the variables have their values."""

    def before_run(self, run_context: HookContext) -> HookArgs | None:
        return None

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        """Called with the values that `before_run` asked for."""

    def end(self, session: None) -> None:
        """Called after the last step."""

    def held_values(self) -> list[Nest]:
        """All that `before_run` can reach. The step gives the tensors among it."""
        reached = inspect.getclosurevars(self.before_run)
        return [vars(self), *reached.nonlocals.values(), *reached.globals.values()]


class Interval:
    """Is due at first, and then after so many steps or seconds."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        self.every_secs, self.every_steps = every_secs, every_steps
        self.step: int | None = None
        self.time = 0.0

    def is_due(self, step: int) -> bool:
        if self.step is None or self.step == step:
            return self.step is None
        if self.every_secs is not None:
            return time.monotonic() >= self.time + self.every_secs
        return self.every_steps is not None and step >= self.step + self.every_steps

    def restart(self, step: int | None) -> None:
        self.step, self.time = step, time.monotonic()


class StepTimer(Interval):
    """An `Interval` under the names that a program's own hooks use."""

    def reset(self) -> None:
        self.restart(None)

    def should_trigger_for_step(self, step: int) -> bool:
        return self.is_due(step)

    def update_last_triggered_step(self, step: int) -> tuple[float, int] | tuple[None, None]:
        """The seconds and the steps since the last time."""
        elapsed = (None, None) if self.step is None else (time.monotonic() - self.time, step - self.step)
        self.restart(step)
        return elapsed

    def last_triggered_step(self) -> int | None:
        return self.step


class SpeedHook(Hook):
    """Logs the steps per second, and writes them as a summary."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: str | None = None,
        summary_writer: FileWriter | None = None,
    ) -> None:
        self._timer, self._folder, self._writer = StepTimer(every_n_secs, every_n_steps), output_dir, summary_writer

    def begin(self) -> None:
        self._step = get_or_create_global_step()

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        if self._timer.is_due(step := int(self._step)):
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds and steps is not None:
                tf.get_logger().info("global_step/sec: %g", steps / seconds)
                self._writer = self._writer or (FileWriter(self._folder) if self._folder else None)
                if self._writer:
                    speed = tf.raw_ops.ScalarSummary(tags="global_step/sec", values=steps / seconds)
                    self._writer.add_summary(speed.numpy(), step)


class StopHook(Hook):
    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Exactly one of num_steps and last_step must be given.")
        self._num_steps, self._last_step = num_steps, last_step

    def begin(self) -> None:
        self._step = get_or_create_global_step()

    def after_create_session(self, session: None, coord: None) -> None:
        if self._last_step is None:
            self._last_step = int(self._step) + (self._num_steps or 0)

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        if int(self._step) >= (self._last_step or 0):
            run_context.request_stop()


def _tensor_named(name: str) -> Nest:
    """Name scopes of the store do not reach a trace's operations, so the last part of a name has to do."""
    found = {one.name: one for one in get_or_create_global_step().store.created}
    graph, full = tf.constant(True).graph, name if ":" in name else f"{name}:0"
    found |= {tensor.name: tensor for operation in graph.get_operations() for tensor in operation.outputs}
    return found.get(full, found.get(full.rpartition("/")[2], "(no tensor has this name)"))


class LoggingHook(Hook):
    def __init__(
        self,
        tensors: Mapping[str, Nest] | Sequence[Nest],
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict], str] | None = None,
    ) -> None:
        is_labelled = isinstance(tensors, Mapping)
        self._given = dict(sorted(tensors.items())) if isinstance(tensors, Mapping) else {}
        self._given |= {} if is_labelled else {getattr(one, "name", one): one for one in tensors}
        self._interval = Interval(every_n_secs, every_n_iter) if every_n_iter or every_n_secs else None
        self._at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        self._tensors = {key: _tensor_named(one) if isinstance(one, str) else one for key, one in self._given.items()}
        self._count, self._values = 0, dict[str, Nest]()
        if self._interval:
            self._interval.restart(None)

    def before_run(self, run_context: HookContext) -> HookArgs | None:
        self._is_due = bool(self._interval and self._interval.is_due(self._count))
        return HookArgs(self._tensors) if self._is_due or self._at_end else None

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        self._values = run_values.results
        if self._interval and self._is_due:
            self._interval.restart(self._count)
            self._log()
        self._count += 1

    def end(self, session: None) -> None:
        if self._at_end and self._values:
            self._log()

    def _log(self) -> None:
        with np.printoptions(suppress=True):
            plain = ", ".join(f"{key} = {value}" for key, value in self._values.items())
            tf.get_logger().info("%s", self._formatter(self._values) if self._formatter else plain)


class NanLossError(RuntimeError):
    def __str__(self) -> str:
        return "NaN loss during training."


class NanHook(Hook):
    def __init__(self, loss_tensor: tf.Tensor, fail_on_nan_loss: bool = True) -> None:
        self._loss, self._fails = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: HookContext) -> HookArgs:
        return HookArgs(self._loss)

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        if np.isnan(run_values.results).any():
            if self._fails:
                raise NanLossError
            run_context.request_stop()


class SummaryHook(Hook):
    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: str | None = None,
        summary_writer: FileWriter | None = None,
        scaffold: ModelScaffold | None = None,
        summary_op: Nest = None,
    ) -> None:
        self._interval, self._folder, self._writer = Interval(save_secs, save_steps), output_dir, summary_writer
        self._summaries = scaffold.summary_op if scaffold else summary_op

    def begin(self) -> None:
        self._step = get_or_create_global_step()
        self._interval.restart(None)

    def before_run(self, run_context: HookContext) -> HookArgs | None:
        is_due = self._summaries is not None and self._interval.is_due(int(self._step) + 1)
        return HookArgs(self._summaries) if is_due else None

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        if run_values.results is not None:
            self._interval.restart(int(self._step))
            self._writer = self._writer or FileWriter(self._folder or ".")
            for summary in tf.nest.flatten(run_values.results):
                self._writer.add_summary(summary, int(self._step))


class SaveListener:
    def begin(self) -> None:
        """Called before the first step is run."""

    def before_save(self, session: None, global_step_value: int) -> None:
        """Called before each checkpoint."""

    def after_save(self, session: None, global_step_value: int) -> bool | None:
        """True stops the training."""
        return None

    def end(self, session: None, global_step_value: int) -> None:
        """Called after the last checkpoint."""


class CheckpointHook(Hook):
    """Saves before the first step, after the last, and in between. Without a `saver`, the estimator lends its own."""

    def __init__(
        self,
        checkpoint_dir: str,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: VariableCheckpoints | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: ModelScaffold | None = None,
        listeners: Iterable[SaveListener] | None = None,
    ) -> None:
        self._path, self._interval = os.path.join(checkpoint_dir, checkpoint_basename), Interval(save_secs, save_steps)
        self.own_saver = self.saver = saver or (scaffold.saver if scaffold else None)
        self.listeners = list(listeners or ())

    def begin(self) -> None:
        self._step = get_or_create_global_step()

    def after_create_session(self, session: None, coord: None) -> None:
        for listener in self.listeners:
            listener.begin()
        self._save()

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        if self._interval.is_due(int(self._step)) and self._save():
            run_context.request_stop()

    def end(self, session: None) -> None:
        if self._interval.step != int(self._step):
            self._save()
        for listener in self.listeners:
            listener.end(None, int(self._step))

    def _save(self) -> bool:
        assert self.saver
        step = int(self._step)
        self._interval.restart(step)
        for listener in self.listeners:
            listener.before_save(None, step)
        tf.get_logger().info("Saving checkpoints for %d into %s.", step, self._path)
        self.saver.save(self._path, step)
        return any([listener.after_save(None, step) for listener in self.listeners])  # noqa: C419 - all are told
