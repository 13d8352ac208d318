"""Trains, evaluates and predicts with a `model_fn`. Between calls, the model is its latest checkpoint."""

from __future__ import annotations

import copy
import inspect
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from migrator.support.checkpoints import list_variables, load_variable
from migrator.support.hints import Nest
from migrator.support.library.estimator.export import ServingInputReceiver, write_saved_model
from migrator.support.library.estimator.hooks import (
    CheckpointHook,
    Hook,
    LoggingHook,
    NanHook,
    SaveListener,
    StopHook,
    SummaryHook,
)
from migrator.support.library.estimator.specs import EstimatorSpec, ModeKeys, RunConfig, WarmStartSettings
from migrator.support.library.estimator.step import ModelStep
from migrator.support.library.metrics import mean_metric
from migrator.support.library.summaries import FileWriter, Summary, merge_all_summaries, merge_summaries
from migrator.support.nests import to_numpy

InputFunction = Callable[..., Nest]


def _call_with_wanted(function: Callable[..., Nest], **offered: Nest) -> Nest:
    """Passes the arguments that the function names, and that no `partial` has bound."""
    wanted = inspect.signature(function).parameters.keys() - getattr(function, "keywords", {}).keys()
    return function(**{name: value for name, value in offered.items() if name in wanted})


class Estimator:  # bundle: members in use
    model: ModelStep | None = None  # the `tf.Module` of the latest call, with its variables and its optimizer's state

    def __init__(
        self,
        model_fn: Callable[..., EstimatorSpec],
        model_dir: str | os.PathLike | None = None,
        config: RunConfig | None = None,
        params: Nest = None,
        warm_start_from: str | WarmStartSettings | None = None,
    ) -> None:
        config = config or RunConfig()
        self.model_dir = os.fspath(model_dir or config.model_dir or tempfile.mkdtemp())
        self.config = config.replace(model_dir=self.model_dir)
        self._model_fn, self._params = model_fn, copy.deepcopy(params or {})
        self._warm_start = WarmStartSettings(warm_start_from) if isinstance(warm_start_from, str) else warm_start_from

    def _new_model(self) -> ModelStep:
        self.model = ModelStep(self.config)
        return self.model

    @property
    def params(self) -> Nest:
        return copy.deepcopy(self._params)

    def _params_for(self, mode: str) -> Nest:
        return self.params

    def model_fn(self, features: Nest, labels: Nest, mode: str, config: RunConfig) -> EstimatorSpec:
        offered = {"labels": labels, "mode": mode, "params": self._params_for(mode), "config": config}
        return _call_with_wanted(self._model_fn, features=features, **offered)

    def latest_checkpoint(self) -> str | None:
        return tf.train.latest_checkpoint(self.model_dir)

    def eval_dir(self, name: str | None = None) -> str:
        return os.path.join(self.model_dir, f"eval_{name}" if name else "eval")

    def get_variable_names(self) -> list[str]:
        return [name for name, _ in list_variables(self.model_dir)]

    def get_variable_value(self, name: str) -> np.ndarray:
        return load_variable(self.model_dir, name)

    def _trace(
        self, model: ModelStep, input_fn: InputFunction, mode: str, wanted: Callable[[EstimatorSpec], Nest]
    ) -> Callable[[Nest], Nest]:
        offered = {"mode": mode, "params": self._params_for(mode), "config": self.config}
        batch_spec = model.read_from(lambda: _call_with_wanted(input_fn, **offered))

        def describe(batch: Nest) -> EstimatorSpec:
            features, labels = batch if isinstance(batch, (list, tuple)) else (batch, None)
            return self.model_fn(features, None if mode == ModeKeys.PREDICT else labels, mode, self.config)

        return model.trace(describe, wanted, batch_spec)

    def train(
        self,
        input_fn: InputFunction,
        hooks: Iterable[Hook] | None = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Iterable[SaveListener] | None = None,
    ) -> Estimator:
        """Takes `steps` more steps, or goes on until the global step is `max_steps`, or until the input ends."""
        if any(count is not None and count <= 0 for count in (steps, max_steps)):
            raise ValueError("steps and max_steps must be positive")
        latest, model = self.latest_checkpoint(), self._new_model()
        if latest and max_steps and max_steps <= load_variable(latest, "global_step"):
            tf.get_logger().info("Skipping training since max_steps has already saved.")
            return self

        def wanted(spec: EstimatorSpec) -> Nest:
            model.add_hooks(hooks, [StopHook(steps, max_steps)] if steps or max_steps else [])
            model.add_hooks(spec.training_hooks, spec.training_chief_hooks)
            model.add_hooks(self._usual_hooks(spec, model))
            intervals = self.config.save_checkpoints_secs, self.config.save_checkpoints_steps
            if any(intervals) and not any(isinstance(hook, CheckpointHook) for hook in model.hooks):
                model.hooks.insert(0, CheckpointHook(self.model_dir, *intervals))
            return spec.loss, spec.train_op

        step = self._trace(model, input_fn, ModeKeys.TRAIN, wanted)
        model.restore(latest, self._warm_start)
        if state := tf.train.get_checkpoint_state(self.model_dir):
            model.saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        for number, hook in enumerate(one for one in model.hooks if isinstance(one, CheckpointHook)):
            hook.saver = hook.own_saver or model.saver
            hook.listeners += [one for one in saving_listeners or () if not number and one not in hook.listeners]
        loss = None
        for loss, _ in model.repeat(step):  # noqa: B007 - the last one is shown
            pass
        tf.get_logger().info("Loss for final step: %s.", to_numpy(loss))
        return self

    def _usual_hooks(self, spec: EstimatorSpec, model: ModelStep) -> list[Hook]:
        config, loss = self.config, tf.reshape(spec.loss, [])
        hooks: list[Hook] = [NanHook(loss)]
        if config.log_step_count_steps:
            hooks.append(LoggingHook({"loss": loss, "step": model.global_step}, config.log_step_count_steps))
        if config.save_summary_steps:
            summaries = spec.scaffold and spec.scaffold.summary_op
            summaries = [merge_all_summaries() if summaries is None else summaries]
            if model.store.claim("loss") == "loss":
                summaries.append(tf.raw_ops.ScalarSummary(tags="loss", values=loss))
            merged = merge_summaries([one for one in summaries if one is not None] or [b""])
            hooks.append(SummaryHook(config.save_summary_steps, output_dir=self.model_dir, summary_op=merged))
        return hooks

    def evaluate(
        self,
        input_fn: InputFunction,
        steps: int | None = None,
        hooks: Iterable[Hook] | None = None,
        checkpoint_path: str | None = None,
        name: str | None = None,
    ) -> dict[str, Nest]:
        """The metrics, the mean of the batches' losses, and the global step."""
        if steps is not None and steps <= 0:
            raise ValueError("steps must be positive")
        model, values = self._new_model(), dict[str, Nest]()

        def wanted(spec: EstimatorSpec) -> Nest:
            model.add_hooks(hooks, spec.evaluation_hooks)
            metrics = {**(spec.eval_metric_ops or {}), "loss": mean_metric(spec.loss)}
            values.update({key: value for key, (value, _) in sorted(metrics.items())})
            return [update for _, update in metrics.values()]

        step = self._trace(model, input_fn, ModeKeys.EVAL, wanted)
        model.restore(checkpoint_path or self.latest_checkpoint(), self._warm_start)
        for _ in model.repeat(step, steps):
            pass
        results = {key: model.value_of(one) if tf.is_symbolic_tensor(one) else one for key, one in values.items()}
        results = to_numpy({**results, "global_step": model.global_step})
        tf.get_logger().info("Evaluated: %s", ", ".join(f"{key} = {value}" for key, value in results.items()))
        with FileWriter(self.eval_dir(name)) as writer:
            numbers = {key: one for key, one in results.items() if isinstance(one, np.number) and key != "global_step"}
            scalars = [Summary.Value(tag=key, simple_value=float(one)) for key, one in numbers.items()]
            writer.add_summary(Summary(value=scalars), results["global_step"])
        return results

    def predict(
        self,
        input_fn: InputFunction,
        predict_keys: Sequence[str] | None = None,
        hooks: Iterable[Hook] | None = None,
        checkpoint_path: str | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Nest]:
        model = self._new_model()

        def wanted(spec: EstimatorSpec) -> Nest:
            model.add_hooks(hooks, spec.prediction_hooks)
            if not predict_keys:
                return spec.predictions
            return {key: value for key, value in spec.predictions.items() if key in predict_keys}

        step = self._trace(model, input_fn, ModeKeys.PREDICT, wanted)
        model.restore(checkpoint_path or self.latest_checkpoint(), self._warm_start)
        for batch in map(to_numpy, model.repeat(step)):
            if isinstance(batch, dict):  # A trace sorts the keys.
                batch = {key: batch[key] for key in model.spec.predictions if key in batch}
            if not yield_single_examples:
                yield batch
            elif isinstance(batch, dict):
                yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))
            else:
                yield from batch

    def export_saved_model(
        self,
        export_dir_base: str | bytes,
        serving_input_receiver_fn: Callable[[], ServingInputReceiver],
        assets_extra: dict[str, str] | None = None,
        as_text: bool = False,
        checkpoint_path: str | None = None,
        strip_default_attrs: bool = True,
    ) -> bytes:
        """Writes a SavedModel to a new folder that is named after the time, and gives its path."""
        checkpoint = checkpoint_path or self.latest_checkpoint()
        if not checkpoint and not self._warm_start:
            raise ValueError(f"Couldn't find trained model at {self.model_dir}.")
        model = self._new_model()
        return write_saved_model(
            model,
            serving_input_receiver_fn,
            lambda features: self.model_fn(features, None, ModeKeys.PREDICT, self.config),
            lambda: model.restore(checkpoint, self._warm_start),
            os.fsdecode(export_dir_base),
            assets_extra or {},
        )

    export_savedmodel = export_saved_model
