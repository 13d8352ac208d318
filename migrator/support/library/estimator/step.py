"""One mode of a `model_fn` as a `tf.function`, with its variables, and the loop that calls it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator

import tensorflow as tf

from migrator.support.checkpoints import CheckpointReader, VariableCheckpoints
from migrator.support.collections import global_variables, trainable_variables
from migrator.support.general.description import SymbolicTape, compared_by_identity
from migrator.support.general.initial_values import InitialValues
from migrator.support.gradients import _tapes
from migrator.support.hints import Nest
from migrator.support.library.estimator.effects import ModelEffects
from migrator.support.library.estimator.hooks import Hook, HookContext, HookValues
from migrator.support.library.estimator.specs import (
    EstimatorSpec,
    ModeKeys,
    ModelScaffold,
    RunConfig,
    WarmStartSettings,
)
from migrator.support.module import Module
from migrator.support.nests import map_nest, to_numpy
from migrator.support.replay import running
from migrator.support.scopes import create_global_step
from migrator.support.seeds import set_random_seed
from migrator.support.store import VariableStore


@contextlib.contextmanager
def _describing(**state: object) -> Iterator[None]:
    """What `input_fn` and `model_fn` are traced under. They may take a gradient anywhere."""
    tape: Nest = SymbolicTape()
    tape.watched_variables = trainable_variables
    _tapes.open += (tape,)
    try:
        with running(step=state), compared_by_identity():
            yield
    finally:
        _tapes.open = _tapes.open[:-1]


class ModelStep(Module):
    """Each call of `train`, `evaluate` or `predict` has a new one, so `model_fn` is traced once for each call."""

    def __init__(self, config: RunConfig) -> None:
        self.config, self.store = config, VariableStore()
        self.hooks: list[Hook] = []
        self._fetchable: dict[int, Nest] = {}
        with self.scope():
            self.global_step = create_global_step()
            if config.tf_random_seed is not None:
                set_random_seed(config.tf_random_seed)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """The variables and tables that are made in the block belong to this step."""
        with self.store.as_default(), running(replay=None, constructing=self, step=None):
            yield

    def read_from(self, input_fn: Callable[[], Nest]) -> Nest:
        """Gives the specs of a batch. `input_fn` gives a dataset, or the tensors of one batch."""
        with self.scope(), _describing():
            source = tf.function(lambda: input_fn(), autograph=False).get_concrete_function()
        outputs = source.structured_outputs
        is_dataset = isinstance(outputs, tf.data.Dataset)
        self._source, self._next_batch = source, iter(source()).get_next if is_dataset else source
        return outputs.element_spec if is_dataset else map_nest(_spec_of, outputs)

    def trace(
        self, describe: Callable[..., EstimatorSpec], wanted: Callable[[EstimatorSpec], Nest], *inputs: Nest
    ) -> Callable[..., Nest]:
        """The function that computes what is `wanted` of the spec, and what the hooks may ask for."""

        def step(*given: Nest) -> Nest:
            effects = ModelEffects()
            effects.graph.value_of = self.value_of = InitialValues(effects.graph, {}).value_of
            with _describing(effects=effects, as_it_is=effects.only_once):
                self.spec = spec = describe(*map_nest(lambda one: one, given))  # `model_fn` may pop its features.
                described = global_variables()
                outputs = wanted(spec)
                for hook in self.hooks:
                    hook.begin()
                for hook in self.hooks:
                    map_nest(self._note_fetchable, hook.held_values())
                results = effects.run([outputs, list(self._fetchable.values())])
                if spec.mode == ModeKeys.TRAIN:  # Only training writes checkpoints.
                    effects.make_states(len(effects.optimizer_states))
            self._choose_saver(spec.scaffold or ModelScaffold(), described)
            return results

        with self.scope():
            return tf.function(step, autograph=False).get_concrete_function(*inputs)

    def _note_fetchable(self, value: Nest) -> None:
        is_own = tf.is_symbolic_tensor(value) and value.graph is tf.constant(True).graph
        if is_own or getattr(value, "is_update", False):
            self._fetchable[id(value)] = value

    def _choose_saver(self, scaffold: ModelScaffold, described: list[tf.Variable]) -> None:
        keeping = self.config.keep_checkpoint_max, self.config.keep_checkpoint_every_n_hours
        saver = VariableCheckpoints(global_variables(), False, *keeping, save_relative_paths=True)
        if scaffold.saver and len(scaffold.saver.named) == len(described):
            # It was meant for all variables, and an optimizer makes its state only when it acts.
            scaffold.saver.named |= {one.op.name: one for one in global_variables()[len(described) :]}
        self.saver, self.scaffold = scaffold.saver or saver, scaffold

    def restore(self, checkpoint: str | None, warm_start: WarmStartSettings | None = None) -> None:
        if checkpoint:
            # The ready-made estimators of TensorFlow 1 named an optimizer's state after a variable's only part.
            saved = CheckpointReader(checkpoint).get_variable_to_shape_map()
            old_names = {re.sub(r"/(t|part)_0/", "/", name): name for name in saved}
            named = {name if name in saved else old_names.get(name, name): v for name, v in self.saver.named.items()}
            VariableCheckpoints(named).restore(checkpoint)
            return
        if warm_start:
            self._warm_start(warm_start)
        if self.scaffold.init_fn:
            self.scaffold.init_fn(self.scaffold, None)

    def _warm_start(self, settings: WarmStartSettings) -> None:
        """One pattern chooses among the trainable variables, and a list of patterns among all."""
        chosen, reader = settings.vars_to_warm_start, CheckpointReader(settings.ckpt_to_initialize_from)
        key, patterns = ("trainable_variables", [chosen]) if isinstance(chosen, str) else ("variables", chosen or [])
        for one in self.store.collections.get(key, ()):
            if any(re.match(pattern, one.name) for pattern in patterns):
                one.assign(reader.get_tensor((settings.var_name_to_prev_var_name or {}).get(one.op.name, one.op.name)))

    def add_hooks(self, *groups: Iterable[Hook] | None) -> None:
        self.hooks.extend(hook for hooks in groups for hook in hooks or ())

    def repeat(self, step: Callable[[Nest], Nest], limit: int | None = None) -> Iterator[Nest]:
        """Calls the step until its input ends or a hook stops it."""
        context, count = HookContext(), 0
        for hook in self.hooks:
            hook.after_create_session(None, None)
        while not context.stop_requested and count != limit:
            requests = [hook.before_run(context) for hook in self.hooks]
            # A variable is shown as the step found it.
            fetches = [map_nest(_read_now, request.fetches) if request else None for request in requests]
            try:
                outputs, values = step(self._next_batch())
            except tf.errors.OutOfRangeError:
                break
            computed = dict(zip(self._fetchable, values, strict=True))
            for hook, wanted in zip(self.hooks, fetches, strict=True):
                results = map_nest(lambda one, computed=computed: _fetched_value(one, computed), wanted)
                hook.after_run(context, HookValues(results))
            count += 1
            yield outputs
        for hook in self.hooks:
            hook.end(None)


def _spec_of(value: Nest) -> tf.TypeSpec | None:
    return None if value is None else tf.type_spec_from_value(value)


def _read_now(value: Nest) -> Nest:
    return value.numpy() if isinstance(value, tf.Variable) else value


def _fetched_value(fetch: Nest, computed: dict[int, Nest]) -> Nest:
    if id(fetch) not in computed and tf.is_symbolic_tensor(fetch):
        raise ValueError(f"a hook asks for {fetch.name}; keep that tensor in an attribute of the hook")
    return to_numpy(computed.get(id(fetch), fetch))
