"""Training loops that restore or initialize, step, save, write summaries and stop."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import tensorflow as tf

from migrator.support.checkpoints import Checkpoints, VariableCheckpoints
from migrator.support.collections import global_variables, global_variables_initializer, local_variables_initializer
from migrator.support.general.builders import built
from migrator.support.general.description import current_description
from migrator.support.general.model import BuilderModule
from migrator.support.hints import IntLike, Nest
from migrator.support.library.estimator.hooks import (
    CheckpointHook,
    Hook,
    HookArgs,
    HookContext,
    HookValues,
    Interval,
    SummaryHook,
)
from migrator.support.library.estimator.specs import ModelScaffold
from migrator.support.library.summaries import FileWriter, merge_all_summaries
from migrator.support.store import VariableStore, current_store

_END_OF_INPUT = (tf.errors.OutOfRangeError, StopIteration)
USUAL = 0  # stands for what TensorFlow 1 chose by itself


def _default_saver() -> VariableCheckpoints:
    return getattr(current_store(), "saver", None) or Checkpoints(allow_empty=True)


def restore_or_initialize(
    saver: VariableCheckpoints | None, path: str | None, initialize: Callable[[], object], local: Nest = USUAL
) -> None:
    """`path` is a checkpoint, or a folder whose latest one counts."""
    latest = tf.train.get_checkpoint_state(path) if path and saver and tf.io.gfile.isdir(path) else None
    if saver and latest and latest.model_checkpoint_path:
        saver.restore(latest.model_checkpoint_path)
        saver.recover_last_checkpoints(list(latest.all_model_checkpoint_paths))
    elif saver and path and os.path.exists(f"{path}.index"):
        saver.restore(path)
    else:
        initialize()
    BuilderModule.latest.compute(local_variables_initializer() if local is USUAL else local)
    for runner in current_store().collections.get("queue_runners", ()):
        runner.create_threads(None, start=True)


class MonitoredLoop:
    """`compute` takes a step with the hooks around it. The end of the input ends a `with` block quietly."""

    def __init__(
        self,
        hooks: Iterable[Hook] | None = None,
        scaffold: ModelScaffold | None = None,
        checkpoint_dir: str | None = None,
        checkpoint_filename_with_path: str | None = None,
    ) -> None:
        self.hooks, self._context, scaffold = list(hooks or ()), HookContext(), scaffold or ModelScaffold()
        for hook in self.hooks:
            built(hook.begin)
        saver = scaffold.saver or _default_saver()
        for hook in self.hooks:
            if isinstance(hook, CheckpointHook):
                hook.saver = hook.saver or saver

        def initialize() -> None:
            start = global_variables_initializer() if scaffold.init_op is None else scaffold.init_op
            BuilderModule.latest.compute(start, scaffold.init_feed)
            if scaffold.init_fn:
                scaffold.init_fn(scaffold, None)

        local = USUAL if scaffold.local_init_op is None else scaffold.local_init_op
        restore_or_initialize(saver, checkpoint_filename_with_path or checkpoint_dir, initialize, local)
        for hook in self.hooks:
            hook.after_create_session(None, None)
        self._is_open = True

    def compute(self, outputs: Nest, feed: Mapping | None = None) -> Nest:
        if self.should_stop():
            raise RuntimeError("Run called even after should_stop requested.")
        self._context.original_args = HookArgs(outputs, feed)
        asked = [hook.before_run(self._context) or HookArgs(None) for hook in self.hooks]
        feeds = [feed or {}, *(one.feed or {} for one in asked)]
        merged = {key: value for one in feeds for key, value in one.items()}
        if len(merged) < sum(map(len, feeds)):
            raise RuntimeError("Same tensor is fed by a hook and by the loop or another hook.")
        results, seen = BuilderModule.latest.compute((outputs, [one.fetches for one in asked]), merged)
        for hook, values in zip(self.hooks, seen, strict=True):
            hook.after_run(self._context, HookValues(values))
        return results

    def should_stop(self) -> bool:
        return self._context.stop_requested or not self._is_open

    def close(self) -> None:
        for hook in self.hooks if self._is_open else ():
            hook.end(None)
        self._is_open = False

    def __enter__(self) -> MonitoredLoop:
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> bool:
        if has_ended := kind is None or issubclass(kind, _END_OF_INPUT):
            self.close()
        return has_ended


class LoopStart(NamedTuple):
    scaffold: ModelScaffold | None = None
    checkpoint_dir: str | None = None
    checkpoint_filename_with_path: str | None = None


def monitored_loop(session_creator: LoopStart | None = None, hooks: Iterable[Hook] | None = None) -> MonitoredLoop:
    return MonitoredLoop(hooks, *(session_creator or ()))


def monitored_training(
    checkpoint_dir: str | None = None,
    scaffold: ModelScaffold | None = None,
    hooks: Iterable[Hook] | None = None,
    chief_only_hooks: Iterable[Hook] | None = None,
    save_checkpoint_secs: float | None = -1,
    save_summaries_steps: int | None = -1,
    save_summaries_secs: float | None = -1,
    save_checkpoint_steps: int | None = -1,
    summary_dir: str | None = None,
) -> MonitoredLoop:
    """By default, it saves every ten minutes and writes summaries every 100 steps."""

    def interval(seconds: float | None, steps: int | None, usual: tuple) -> tuple:
        return usual if seconds == steps == -1 else tuple(None if one == -1 else one for one in (seconds, steps))

    own = list(chief_only_hooks or ())
    seconds, steps = interval(save_summaries_secs, save_summaries_steps, (None, 100))
    if (folder := summary_dir or checkpoint_dir) and (seconds or steps):
        summaries = scaffold.summary_op if scaffold and scaffold.summary_op is not None else built(merge_all_summaries)
        own.append(SummaryHook(steps, seconds, folder, summary_op=summaries))
    seconds, steps = interval(save_checkpoint_secs, save_checkpoint_steps, (600, None))
    if checkpoint_dir and (seconds or steps):
        tf.io.gfile.makedirs(checkpoint_dir)
        own.append(CheckpointHook(checkpoint_dir, seconds, steps, scaffold=scaffold))
    return MonitoredLoop([*own, *(hooks or ())], scaffold, checkpoint_dir)


class SupervisedLoop:  # bundle: members in use
    """Saves and writes summaries between steps, whenever their time has come."""

    USE_DEFAULT = USUAL

    def __init__(
        self,
        graph: VariableStore | None = None,
        init_op: Nest = USUAL,
        init_feed: Mapping | None = None,
        local_init_op: Nest = USUAL,
        logdir: str | None = None,
        summary_op: Nest = USUAL,
        saver: Nest = USUAL,
        global_step: Nest = USUAL,
        save_summaries_secs: float | None = 120,
        save_model_secs: float | None = 600,
        checkpoint_basename: str = "model.ckpt",
        summary_writer: Nest = USUAL,
        init_fn: Callable[[None], object] | None = None,
    ) -> None:
        self._store, self._folder, self.coord = graph or current_store(), logdir, tf.train.Coordinator(_END_OF_INPUT)
        with self._store.as_default():
            self.init_op = global_variables_initializer() if init_op is USUAL else init_op
            self.saver = _default_saver() if saver is USUAL else saver
            self.summary_op = built(merge_all_summaries) if summary_op is USUAL else summary_op
            steps = [one for one in global_variables() if one.name == "global_step:0"]
        self.global_step: tf.Variable = next(iter(steps), None) if global_step is USUAL else global_step
        self.summary_writer = (FileWriter(logdir) if logdir else None) if summary_writer is USUAL else summary_writer
        self.save_path = os.path.join(logdir or "", checkpoint_basename)
        self._feed, self._local, self._init_fn = init_feed, local_init_op, init_fn
        self._saving, self._summarizing = Interval(save_model_secs), Interval(save_summaries_secs)

    def start(self, start_standard_services: bool = True) -> None:
        """Restore the latest checkpoint, or else initialize."""

        def initialize() -> None:
            BuilderModule.latest.compute(self.init_op, self._feed)
            if self._init_fn:
                self._init_fn(None)

        self.coord.clear_stop()
        with self._store.as_default():
            restore_or_initialize(self.saver, self._folder, initialize, self._local)
            self._after_step = current_description().after_step
        if start_standard_services:
            self.start_standard_services(None)

    def start_standard_services(self, sess: None) -> None:
        if self._folder and self._between_steps not in self._after_step:
            self._summarizing.restart(0)
            self._after_step.append(self._between_steps)
            self._between_steps()

    def _between_steps(self) -> None:
        if self.saver and self._saving.every_secs and self._saving.is_due(-1):
            self._saving.restart(0)
            self.saver.save(self.save_path, self.global_step)
        if self.summary_op is not None and self._summarizing.every_secs and self._summarizing.is_due(-1):
            self._summarizing.restart(0)
            self.summary_computed(None, BuilderModule.latest.compute(self.summary_op))

    @contextlib.contextmanager
    def running(self, start_standard_services: bool = True, close_summary_writer: bool = True) -> Iterator[None]:
        """`start`, and `stop` after the block. The end of the input ends it quietly."""
        self.start(start_standard_services)
        try:
            with contextlib.suppress(*_END_OF_INPUT):
                yield
        finally:
            self.stop(close_summary_writer=close_summary_writer)

    def stop(self, threads: Iterable | None = None, close_summary_writer: bool = True) -> None:
        if self._between_steps in (waiting := vars(self).get("_after_step", [])):
            waiting.remove(self._between_steps)
        if close_summary_writer and self.summary_writer:
            self.summary_writer.close()
        self.coord.request_stop()
        self.coord.join(threads)

    def summary_computed(self, sess: None, summary: bytes, global_step: IntLike | None = None) -> None:
        if self.summary_writer:
            step = self.global_step if global_step is None else global_step
            self.summary_writer.add_summary(summary, None if step is None else int(step))

    def start_queue_runners(self, sess: None) -> list:
        """`start` has done that."""
        return []

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def request_stop(self, ex: BaseException | None = None) -> None:
        self.coord.request_stop(ex)

    def stop_on_exception(self) -> contextlib.AbstractContextManager[None]:
        return self.coord.stop_on_exception()
