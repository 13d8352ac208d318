"""The loops of slim and `contrib.training`, which train or evaluate in one call."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping

import tensorflow as tf

from migrator.support.checkpoints import Checkpoints, VariableCheckpoints
from migrator.support.general.builders import built
from migrator.support.general.loops import USUAL, MonitoredLoop, SupervisedLoop, monitored_training
from migrator.support.general.model import BuilderModule
from migrator.support.hints import Nest
from migrator.support.library.estimator.hooks import Hook
from migrator.support.library.estimator.specs import ModelScaffold
from migrator.support.library.iterators import restart_iterators
from migrator.support.library.summaries import FileWriter, merge_all_summaries
from migrator.support.scopes import get_or_create_global_step
from migrator.support.store import VariableStore


def train_until_stopped(
    train_op: tf.Tensor,
    logdir: str | None,
    *,
    scaffold: ModelScaffold | None = None,
    hooks: Iterable[Hook] | None = None,
    chief_only_hooks: Iterable[Hook] | None = None,
    save_checkpoint_secs: float | None = 600,
    save_summaries_steps: int | None = 100,
) -> Nest:
    """Gives the last loss."""
    loss = None
    with monitored_training(
        logdir, scaffold, hooks, chief_only_hooks, save_checkpoint_secs, save_summaries_steps
    ) as loop:
        while not loop.should_stop():
            loss = loop.compute(train_op)
    return loss


def evaluate_checkpoint(
    checkpoint_path: str,
    logdir: str | None,
    num_evals: int | None = 1,
    eval_op: Nest = None,
    eval_feed: Mapping | None = None,
    final_op: Nest = None,
    final_feed: Mapping | None = None,
    summary_op: Nest = USUAL,
    summary_feed: Mapping | None = None,
    variables_to_restore: Nest = None,
    hooks: Iterable[Hook] | None = None,
) -> Nest:
    """Run `eval_op` so many times, or until the input ends. Then write the summaries, and give `final_op`."""
    summaries = built(merge_all_summaries) if summary_op is USUAL else summary_op
    step = None if summaries is None else get_or_create_global_step()
    restart_iterators()
    with MonitoredLoop(hooks, ModelScaffold(saver=Checkpoints(variables_to_restore)), None, checkpoint_path) as loop:
        for _ in () if eval_op is None else range(num_evals) if num_evals else itertools.count():
            if loop.should_stop():
                break
            loop.compute(eval_op, eval_feed)
    if step is not None and logdir:
        with FileWriter(logdir) as writer:
            writer.add_summary(BuilderModule.latest.compute(summaries, summary_feed), int(step))
    return BuilderModule.latest.compute(final_op, final_feed)


def evaluate_checkpoints(
    checkpoint_dir: str,
    logdir: str | None,
    *,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    **options: Nest,
) -> Nest:
    """`evaluate_checkpoint` for each one that appears in the folder. Gives the last result."""
    paths, result = tf.train.checkpoints_iterator(checkpoint_dir, eval_interval_secs, timeout, timeout_fn), None
    for path in itertools.islice(paths, max_number_of_evaluations):
        result = evaluate_checkpoint(path, logdir, **options)
    return result


def train_for_steps(
    train_op: tf.Tensor,
    logdir: str | None,
    log_every_n_steps: int = 1,
    graph: VariableStore | None = None,
    global_step: tf.Variable | None = None,
    number_of_steps: int | None = None,
    init_op: Nest = USUAL,
    init_feed: Mapping | None = None,
    local_init_op: Nest = USUAL,
    init_fn: Callable[[None], object] | None = None,
    summary_op: Nest = USUAL,
    save_summaries_secs: float = 600,
    saver: VariableCheckpoints | None = None,
    save_interval_secs: float = 600,
) -> Nest:
    """Run `train_op` until the global step is `number_of_steps`, or the input ends. Gives the last loss."""
    step = USUAL if global_step is None else global_step
    starting = (graph, init_op, init_feed, local_init_op, logdir, summary_op, saver or USUAL, step)
    loop, loss = SupervisedLoop(*starting, save_summaries_secs, save_interval_secs, init_fn=init_fn), None
    with loop.running():
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while loss is None or not number_of_steps or int(loop.global_step) < number_of_steps:
                loss = BuilderModule.latest.compute(train_op)
                if log_every_n_steps and int(loop.global_step) % log_every_n_steps == 0:
                    tf.get_logger().info("global step %d: loss = %.4f", int(loop.global_step), loss)
        if logdir:
            loop.saver.save(loop.save_path, loop.global_step)
    return loss
