"""Training that pauses at its checkpoints to evaluate and export."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Callable, Sequence

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.library.estimator.export import ServingInputReceiver
from migrator.support.library.estimator.hooks import Hook, Interval, SaveListener
from migrator.support.library.estimator.trainer import Estimator, InputFunction


@dataclasses.dataclass
class TrainSpec:
    input_fn: InputFunction
    max_steps: int | None = None
    hooks: Sequence[Hook] | None = None


@dataclasses.dataclass
class EvalSpec:
    input_fn: InputFunction
    steps: int | None = 100
    name: str | None = None
    hooks: Sequence[Hook] | None = None
    exporters: Nest = None
    start_delay_secs: float = 120
    throttle_secs: float = 600


@dataclasses.dataclass
class LatestExporter:
    name: str
    serving_input_receiver_fn: Callable[[], ServingInputReceiver]
    assets_extra: dict[str, str] | None = None
    as_text: bool = False
    exports_to_keep: int | None = 5

    def export(
        self, estimator: Estimator, export_path: str, checkpoint_path: str, eval_result: dict, is_the_final_export: bool
    ) -> bytes | None:
        receive = self.serving_input_receiver_fn
        folder = estimator.export_saved_model(export_path, receive, self.assets_extra, checkpoint_path=checkpoint_path)
        times = sorted(
            int(one) for one in (name.rstrip("/") for name in tf.io.gfile.listdir(export_path)) if one.isdigit()
        )
        for old in times[: -self.exports_to_keep] if self.exports_to_keep else ():
            tf.io.gfile.rmtree(os.path.join(export_path, str(old)))
        return folder


@dataclasses.dataclass
class FinalExporter(LatestExporter):
    exports_to_keep: int | None = None

    def export(
        self, estimator: Estimator, export_path: str, checkpoint_path: str, eval_result: dict, is_the_final_export: bool
    ) -> bytes | None:
        arguments = estimator, export_path, checkpoint_path, eval_result, is_the_final_export
        return super().export(*arguments) if is_the_final_export else None


class _Evaluation(SaveListener):
    def __init__(self, estimator: Estimator, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator, self._spec, self._max_steps = estimator, spec, max_steps
        self._interval, self._has_trained = Interval(every_secs=spec.throttle_secs), False
        self.results: tuple[dict | None, list | None] = None, None

    def after_save(self, session: None, global_step_value: int) -> None:
        if self._has_trained and self._interval.is_due(global_step_value):
            self._evaluate(global_step_value)
        self._has_trained = True

    def end(self, session: None, global_step_value: int) -> None:
        if self._interval.step != global_step_value:
            self._evaluate(global_step_value)

    def _evaluate(self, step: int) -> None:
        estimator, spec, checkpoint = self._estimator, self._spec, self._estimator.latest_checkpoint()
        self._interval.restart(step)
        metrics = estimator.evaluate(spec.input_fn, spec.steps, spec.hooks, checkpoint, spec.name)
        is_final = bool(self._max_steps and step >= self._max_steps)
        exports = [
            one.export(estimator, os.path.join(estimator.model_dir, "export", one.name), checkpoint, metrics, is_final)
            for one in tf.nest.flatten(spec.exporters or [])
        ]
        self.results = metrics, exports


def train_and_evaluate(estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec) -> tuple:
    """Gives the last metrics, and what the exporters gave for them."""
    if len(tf.nest.flatten(json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster"))) > 1:
        raise NotImplementedError("TF_CONFIG names a cluster, and this trainer runs in one process")
    evaluation = _Evaluation(estimator, eval_spec, train_spec.max_steps)
    estimator.train(train_spec.input_fn, train_spec.hooks, None, train_spec.max_steps, [evaluation])
    return evaluation.results
