"""Writes the prediction mode of a `model_fn` as a SavedModel, under the signature names of TensorFlow 1."""

from __future__ import annotations

import dataclasses
import itertools
import os
import time
from collections.abc import Callable, Mapping

import tensorflow as tf

from migrator.support.hints import DTypeLike, Nest, ShapeLike
from migrator.support.library.estimator.specs import EstimatorSpec
from migrator.support.library.estimator.step import ModelStep
from migrator.support.ownership import adopt
from migrator.support.replay import running, step_state


@dataclasses.dataclass
class TensorServingInputReceiver:
    """`receiver_tensors` are the inputs of the signatures, and `features` is what `model_fn` gets from them."""

    features: Nest
    receiver_tensors: Nest

    def __post_init__(self) -> None:
        if not isinstance(self.receiver_tensors, dict):
            self.receiver_tensors = {"input": self.receiver_tensors}


class ServingInputReceiver(TensorServingInputReceiver):
    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.features, dict):
            self.features = {"feature": self.features}


class PredictOutput:
    takes_examples = False  # Its one input is a string, and is called `inputs`.

    def __init__(self, outputs: Nest) -> None:
        self.outputs = outputs if isinstance(outputs, dict) else {"output": outputs}


class ClassificationOutput(PredictOutput):
    takes_examples = True

    def __init__(self, scores: tf.Tensor | None = None, classes: tf.Tensor | None = None) -> None:
        super().__init__({key: one for key, one in {"scores": scores, "classes": classes}.items() if one is not None})


class RegressionOutput(PredictOutput):
    takes_examples = True

    def __init__(self, value: tf.Tensor) -> None:
        super().__init__({"outputs": value})


def serving_input(dtype: DTypeLike, shape: ShapeLike | None = None, name: str | None = None) -> Nest:
    """An input of the exported model. Outside an export it is only described."""
    spec = tf.TensorSpec(shape, dtype)
    return (step_state() or {}).get("serving_input", lambda spec: spec)(spec)


def build_raw_serving_input_receiver_fn(
    features: Mapping[str, Nest], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    def receive() -> ServingInputReceiver:
        inputs = {key: serving_input(one.dtype, [default_batch_size, *one.shape[1:]]) for key, one in features.items()}
        return ServingInputReceiver(inputs, dict(inputs))

    return receive


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Nest], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    def receive() -> ServingInputReceiver:
        examples = serving_input(tf.string, [default_batch_size])
        return ServingInputReceiver(tf.io.parse_example(examples, feature_spec), {"examples": examples})

    return receive


def _received_specs(receive: Callable[[], ServingInputReceiver]) -> list[tuple[str | None, tf.TensorSpec]]:
    """The inputs that the function makes, in order, each with its key among the receiver's tensors."""
    made: list[tf.Tensor] = []
    keys: dict[int, str] = {}

    def make(spec: tf.TensorSpec) -> tf.Tensor:
        made.append(tf.raw_ops.Placeholder(dtype=spec.dtype, shape=spec.shape))
        return made[-1]

    def look() -> None:
        with running(step={"serving_input": make}):
            keys.update({id(tensor): key for key, tensor in receive().receiver_tensors.items()})

    tf.function(look, autograph=False).get_concrete_function()
    if not keys.keys() <= set(map(id, made)):
        raise NotImplementedError("each receiver tensor must be an input that the receiver function makes itself")
    return [(keys.get(id(one)), tf.TensorSpec(one.shape, one.dtype)) for one in made]


def write_saved_model(
    model: ModelStep,
    receive: Callable[[], ServingInputReceiver],
    predict: Callable[[Nest], EstimatorSpec],
    restore: Callable[[], None],
    parent: str,
    assets_extra: Mapping[str, str],
) -> bytes:
    with model.scope():
        specs = _received_specs(receive)
    inputs = {key: spec for key, spec in specs if key}
    exported: dict[str, PredictOutput] = {}

    def describe(given: dict[str, tf.Tensor]) -> EstimatorSpec:
        arguments = (
            given[key] if key else tf.zeros([size or 0 for size in one.shape], one.dtype) for key, one in specs
        )
        with running(step={"serving_input": lambda spec: next(arguments)}):
            features = receive().features
        return predict(features)

    def wanted(spec: EstimatorSpec) -> Nest:
        exported.update(spec.export_outputs or {"serving_default": PredictOutput(spec.predictions)})
        if len(exported) == 1:
            exported.setdefault("serving_default", *exported.values())
        return {name: output.outputs for name, output in exported.items()}

    def signature(name: str, keys: list[str]) -> Callable[..., Nest]:
        named = [tf.TensorSpec(spec.shape, spec.dtype, key) for key, spec in zip(keys, inputs.values(), strict=True)]
        function = tf.function(lambda *given: serve(dict(zip(inputs, given, strict=True)))[0][name], autograph=False)
        return function.get_concrete_function(*named)

    serve = model.trace(describe, wanted, inputs)
    restore()
    are_examples = [spec.dtype for spec in inputs.values()] == [tf.string]
    signatures = {
        name: signature(name, ["inputs"] if output.takes_examples else list(inputs))
        for name, output in exported.items()
        if are_examples or not output.takes_examples
    }
    for function in signatures.values():
        adopt(model, function)
    folders = (os.path.join(parent, str(second)) for second in itertools.count(time.time_ns() // 10**9))
    folder = next(one for one in folders if not tf.io.gfile.exists(one))
    unfinished = os.path.join(parent, f"temp-{os.path.basename(folder)}")  # A server must not load half a model.
    tf.saved_model.save(model, unfinished, signatures)
    for target, source in assets_extra.items():
        tf.io.gfile.makedirs(os.path.dirname(copied := os.path.join(unfinished, "assets.extra", target)))
        tf.io.gfile.copy(source, copied)
    tf.io.gfile.rename(unfinished, folder)
    return os.fsencode(folder)
