"""Decisions that go by earlier evaluations: when to stop, and which model to keep."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.library.estimator.hooks import Hook, HookContext, HookValues, Interval
from migrator.support.library.estimator.schedule import LatestExporter
from migrator.support.library.estimator.trainer import Estimator
from migrator.support.library.event_files import summary_iterator
from migrator.support.scopes import get_or_create_global_step


def _evaluations(pattern: str) -> dict[int, dict[str, float]]:
    """The metrics in these event files, by step."""
    found: dict[int, dict[str, float]] = {}
    for event in (event for path in tf.io.gfile.glob(pattern) for event in summary_iterator(path)):
        for value in (value for value in event.summary.value if value.HasField("simple_value")):
            found.setdefault(event.step, {})[value.tag] = value.simple_value
    return dict(sorted(found.items()))


class EarlyStoppingHook(Hook):
    def __init__(
        self,
        estimator: Estimator,
        should_stop_fn: Callable[[], bool],
        run_every_secs: float | None = 60,
        run_every_steps: int | None = None,
    ) -> None:
        self._should_stop, self._interval = should_stop_fn, Interval(run_every_secs, run_every_steps)

    def begin(self) -> None:
        self._step = get_or_create_global_step()

    def after_run(self, run_context: HookContext, run_values: HookValues) -> None:
        if self._interval.is_due(int(self._step)):
            self._interval.restart(int(self._step))
            if self._should_stop():
                run_context.request_stop()


def _stop_by_metric(
    estimator: Estimator,
    metric_name: str,
    is_over: Callable[[dict[int, float]], bool],
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> Hook:
    def should_stop() -> bool:
        history = _evaluations(os.path.join(eval_dir or estimator.eval_dir(), "events.out.tfevents.*"))
        return is_over({step: metrics[metric_name] for step, metrics in history.items() if step >= min_steps})

    return EarlyStoppingHook(estimator, should_stop, run_every_secs, run_every_steps)


def _has_stalled(values: dict[int, float], sign: int, patience: int) -> bool:
    best = None
    for step, value in values.items():
        best = step if best is None or sign * value > sign * values[best] else best
        if step - best >= patience:
            return True
    return False


def stop_if_no_increase_hook(
    estimator: Estimator, metric_name: str, max_steps_without_increase: int, *args: Nest, **kwargs: Nest
) -> Hook:
    patience = max_steps_without_increase
    return _stop_by_metric(estimator, metric_name, lambda values: _has_stalled(values, 1, patience), *args, **kwargs)


def stop_if_no_decrease_hook(
    estimator: Estimator, metric_name: str, max_steps_without_decrease: int, *args: Nest, **kwargs: Nest
) -> Hook:
    patience = max_steps_without_decrease
    return _stop_by_metric(estimator, metric_name, lambda values: _has_stalled(values, -1, patience), *args, **kwargs)


def stop_if_higher_hook(estimator: Estimator, metric_name: str, threshold: float, *args: Nest, **kwargs: Nest) -> Hook:
    def is_over(values: dict[int, float]) -> bool:
        return any(value > threshold for value in values.values())

    return _stop_by_metric(estimator, metric_name, is_over, *args, **kwargs)


def stop_if_lower_hook(estimator: Estimator, metric_name: str, threshold: float, *args: Nest, **kwargs: Nest) -> Hook:
    def is_over(values: dict[int, float]) -> bool:
        return any(value < threshold for value in values.values())

    return _stop_by_metric(estimator, metric_name, is_over, *args, **kwargs)


@dataclasses.dataclass(kw_only=True)
class BestExporter(LatestExporter):
    """Exports a model that is better than at each earlier evaluation. By default, a lower loss is better."""

    name: str = "best_exporter"
    event_file_pattern: str = "eval/*.tfevents.*"
    compare_fn: Callable[[dict, dict], bool] | None = None

    def export(
        self, estimator: Estimator, export_path: str, checkpoint_path: str, eval_result: dict, is_the_final_export: bool
    ) -> bytes | None:
        is_better = self.compare_fn or (lambda best, current: current["loss"] < best["loss"])
        history = _evaluations(os.path.join(estimator.model_dir, self.event_file_pattern))
        if all(is_better(old, eval_result) for step, old in history.items() if step < eval_result["global_step"]):
            return super().export(estimator, export_path, checkpoint_path, eval_result, is_the_final_export)
        return None
