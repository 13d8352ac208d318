"""Optimizers with TensorFlow 1's update rules and state."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeAlias

import tensorflow as tf

from migrator.support.creation import whole_variable
from migrator.support.gradients import backpropagate, current_tape, tape_paused
from migrator.support.hints import Gradient, Nest, TensorLike
from migrator.support.module import _Assignable
from migrator.support.replay import once
from migrator.support.slots import Slots, new_slot

Setting: TypeAlias = tf.Tensor | tf.Variable | float | Callable[[], tf.Tensor]


class Optimizer(tf.Module):  # bundle: members in use
    """An update rule of TensorFlow 1. Keras's optimizers give other numbers."""

    initial_slots: dict[str, float] = {}  # the state of each variable, in the order that decides its names
    _update: Callable[..., None]  # bundle: for the project
    _slot_labels: dict[str, str | None] = {}  # names that the program chose
    _slot_aliases: dict[str, str] = {}  # what `get_slot` calls a slot, where the kernel has another name
    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __new__(cls, *args: object, **kwargs: object) -> Optimizer:  # bundle: with replaying
        """Code that runs again in each trace constructs a new optimizer each time. All share the first one's state."""
        optimizer = super().__new__(cls)
        if cls.initial_slots:
            optimizer._late_slots = once(Slots)
        return optimizer

    def __init__(self, use_locking: bool, name: str, **settings: Setting) -> None:
        super().__init__()
        self.use_locking, self.label, self.settings = use_locking, name, settings

    def build(self, var_list: Iterable) -> Optimizer:
        """Make the state that `step` needs to train these variables."""
        self.var_list = [one for one in tf.nest.flatten(var_list) if not one.dtype.is_integer]
        self.slots: list[dict[str, tf.Variable]] = [{} for _ in self.var_list]
        for variable, slots in zip(self.var_list, self.slots, strict=True):
            for number, (role, value) in enumerate(self.initial_slots.items()):
                label = self._slot_labels.get(role) or (f"{self.label}_{number}" if number else self.label)
                slots[role] = tf.Variable(tf.zeros_like(variable) + value, False, name=f"{variable.name[:-2]}/{label}")
        return self

    @tf.autograph.experimental.do_not_convert
    def step(self, loss: tf.Tensor, tape: tf.GradientTape, count: tf.Variable | None = None) -> None:
        """Move the variables against the gradient of `loss`, which `tape` has recorded, and add 1 to `count`."""
        self._apply(zip(tape.gradient(loss, self.var_list), self.var_list, self.slots, strict=True), count)

    @tf.autograph.experimental.do_not_convert
    def step_with(self, gradients: Iterable[Gradient | None]) -> None:
        """`step` with given gradients, one for each variable that the optimizer was built for."""
        self._apply(zip(gradients, self.var_list, self.slots, strict=True))

    def _apply(self, updates: Iterable[tuple], count: tf.Variable | None = None, **state: tf.Variable) -> dict:
        """Each update is a gradient, its variable and that one's slots. Gives the settings as they were read."""
        gradients, variables, slots = zip(*(one for one in updates if one[0] is not None), strict=True)
        if tf.distribute.has_strategy():  # Replicas that apply the same mean stay equal.
            gradients = tf.distribute.get_replica_context().all_reduce("MEAN", gradients)
        with tf.control_dependencies(gradients):  # A step that fails, as at the end of a dataset, must change nothing.
            read = {key: tf.identity(v() if callable(v) else v) for key, v in {**self.settings, **state}.items()}
            for gradient, variable, own in zip(gradients, variables, slots, strict=True):
                self._update(gradient, variable, own, {key: tf.cast(v, variable.dtype) for key, v in read.items()})
                if variable.constraint is not None:
                    variable.assign(variable.constraint(variable))
            if count is not None:
                count.assign_add(1)
        return read

    @tf.autograph.experimental.do_not_convert
    def minimize(
        self,
        loss: TensorLike,
        global_step: tf.Variable | None = None,
        var_list: Nest = None,
        gate_gradients: int = 1,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: TensorLike | None = None,
        *,
        tape: tf.GradientTape | None = None,
    ) -> Nest:
        """Update the variables now. Their state is made when the optimizer first meets them."""
        loss, options = tf.convert_to_tensor(loss), {"tape": tape} if tape else {}  # A subclass may not take it.
        with tape_paused(tape or current_tape()):
            pairs = self.compute_gradients(loss, var_list=var_list, grad_loss=grad_loss, **options)
            return self.apply_gradients(pairs, global_step=global_step, name=name)

    @tf.autograph.experimental.do_not_convert
    def compute_gradients(
        self,
        loss: tf.Tensor | None,
        var_list: Nest = None,
        gate_gradients: int = 1,
        aggregation_method: object = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: TensorLike | None = None,
        *,
        tape: tf.GradientTape | None = None,
    ) -> list[tuple[Gradient | None, tf.Variable]]:
        """Pairs of a gradient, or None, and its variable: by default each trainable one that the tape saw."""
        tape = tape or current_tape()
        if var_list is None:
            seen = map(whole_variable, tape.watched_variables())
            var_list = [one for one in seen if getattr(one, "is_trained", one.trainable)]
        variables = tf.nest.flatten(var_list)
        if loss is None:  # this step lacks an input of it
            return [(None, one) for one in variables]
        return list(zip(backpropagate(tape, loss, variables, grad_loss), variables, strict=True))

    @tf.autograph.experimental.do_not_convert
    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Gradient | None, tf.Variable]],
        global_step: tf.Variable | None = None,
        name: str | None = None,
    ) -> None:
        pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
        if not pairs:
            raise ValueError("No gradients provided for any variable")
        gradients = [g if isinstance(g, tf.IndexedSlices) else tf.convert_to_tensor(g, v.dtype) for g, v in pairs]
        gradients = [tf.identity(one) for one in gradients]  # The update must not wait for what a feed replaces.
        variables = [variable for _, variable in pairs]
        slots = self._slots_for(variables)
        self._apply(zip(gradients, variables, slots, strict=True), global_step)
        for one in () if tf.executing_eagerly() else tf.nest.flatten([variables, [own or {} for own in slots]]):
            one.read_value()  # This never runs. It makes the trace list the variable, so that a module can own it.

    def _known_slots(self) -> Slots:
        """The state so far, with what `build` made."""
        if not hasattr(self, "_late_slots"):
            self._late_slots = Slots()
        for variable, slots in zip(vars(self).get("var_list", ()), vars(self).get("slots", ()), strict=True):
            if self._late_slots.find(variable) is None:
                self._late_slots.add(variable, slots)
        return self._late_slots

    def _slots_for(self, variables: list[tf.Variable]) -> list[dict[str, tf.Variable] | None]:
        known = self._known_slots()
        for variable in variables:
            if self.initial_slots and known.find(variable) is None:
                known.add(variable, {role: self._new_slot(variable, role) for role in self.initial_slots})
        return [known.find(variable) for variable in variables]

    def _new_slot(self, variable: tf.Variable, role: str) -> tf.Variable:
        number = 0 if hasattr(variable, "store") else list(self.initial_slots).index(role)  # a store numbers by itself
        label = self._slot_labels.get(role) or (f"{self.label}_{number}" if number else self.label)
        return new_slot(variable, label, lambda: tf.constant(self.initial_slots[role], variable.dtype, variable.shape))

    _lr = _learning_rate = _Assignable(lambda self: self.settings["lr"])
    _lr_t = _learning_rate_tensor = _Assignable(lambda self: tf.convert_to_tensor(self.settings["lr"]))
    _beta1 = _Assignable(lambda self: self.settings.get("beta1"))
    _beta2 = _Assignable(lambda self: self.settings.get("beta2"))
    _epsilon = _Assignable(lambda self: self.settings.get("epsilon"))
    _momentum = _Assignable(lambda self: self.settings.get("momentum"))
    _decay = _Assignable(lambda self: self.settings.get("rho"))

    def get_name(self) -> str:
        return self.label

    def variables(self) -> list[tf.Variable]:
        late = [getattr(vars(self).get("_late_slots"), key, ()) for key in ("by_name", "shared")]
        state = tf.nest.flatten([late, vars(self).get("slots", ()), vars(self).get("powers", ())])
        return sorted({id(one): one for one in state}.values(), key=lambda one: one.name)

    def get_slot(self, var: tf.Variable, name: str) -> tf.Variable | None:
        slots = self._known_slots().find(var) or {}
        return {self._slot_aliases.get(role, role): slot for role, slot in slots.items()}.get(name)

    def get_slot_names(self) -> list[str]:
        roles = self.initial_slots if self._known_slots().by_name else ()
        return sorted(self._slot_aliases.get(role, role) for role in roles)

    def __dir__(self) -> list[str]:  # bundle: with get_slot_names
        """A checkpoint takes an object that lists `get_slot_names` for one of TensorFlow's own optimizers."""
        return [name for name in super().__dir__() if name != "get_slot_names"]


class GradientDescent(Optimizer):
    def __init__(self, learning_rate: Setting, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name, lr=learning_rate)

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        handle, rate, locks = variable.handle, values["lr"], self.use_locking
        if isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceScatterSub(resource=handle, indices=gradient.indices, updates=gradient.values * rate)
        else:
            tf.raw_ops.ResourceApplyGradientDescent(var=handle, alpha=rate, delta=gradient, use_locking=locks)


class Adam(Optimizer):  # bundle: members in use
    initial_slots = {"m": 0.0, "v": 0.0}
    powered: tuple[str, ...] = ("beta1", "beta2")

    def __init__(
        self,
        learning_rate: Setting = 0.001,
        beta1: Setting = 0.9,
        beta2: Setting = 0.999,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)

    def build(self, var_list: Iterable) -> Optimizer:
        self.powers = {key: tf.Variable(self.settings[key], False, name=f"{key}_power") for key in self.powered}
        return super().build(var_list)

    def _slots_for(self, variables: list[tf.Variable]) -> list[dict[str, tf.Variable] | None]:
        if not hasattr(self, "powers"):
            self.powers = self._known_slots().shared
        for key in self.powered:
            if key not in self.powers:
                self.powers[key] = self._new_power(key, variables[0])
        return super()._slots_for(variables)

    def _get_beta_accumulators(self) -> list[tf.Variable]:  # bundle: for the project
        powers = getattr(self, "powers", None) or self._known_slots().shared
        return [powers[key] for key in self.powered]

    def _new_power(self, key: str, beside: tf.Variable) -> tf.Variable:
        start = self.settings[key]
        return new_slot(beside, f"{key}_power", start if callable(start) else lambda: start, per_variable=False)

    def _apply(self, updates: Iterable[tuple], count: tf.Variable | None = None, **state: tf.Variable) -> dict:
        read = super()._apply(updates, count, **{f"{key}_power": power for key, power in self.powers.items()})
        for key, power in self.powers.items():
            power.assign(read[f"{key}_power"] * read[key])
        return read

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        if isinstance(gradient, tf.IndexedSlices):  # Every row decays and moves, with or without a gradient.
            gradient = tf.math.unsorted_segment_sum(gradient.values, gradient.indices, tf.shape(variable)[0])
        handles = {"var": variable.handle, "m": slots["m"].handle, "v": slots["v"].handle}
        tf.raw_ops.ResourceApplyAdam(grad=gradient, use_locking=self.use_locking, **handles, **values)


class KernelOptimizer(Optimizer):  # bundle: members in use
    """An optimizer that TensorFlow has a dense and a sparse kernel for. The sparse one moves only the given rows."""

    kernel: str  # bundle: for the project
    kernel_options: dict[str, bool] = {}

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        arguments = {role: one.handle for role, one in {"var": variable, **slots}.items()} | values
        if isinstance(gradient, tf.IndexedSlices):
            arguments["indices"], positions = tf.unique(gradient.indices)
            gradient = tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(arguments["indices"]))
        kernel = getattr(tf.raw_ops, f"Resource{'Sparse' if 'indices' in arguments else ''}Apply{self.kernel}")
        kernel(grad=gradient, use_locking=self.use_locking, **self.kernel_options, **arguments)

    def _apply(self, updates: Iterable[tuple], *args: Nest, **state: Nest) -> dict:  # bundle: with lookup_in_loop
        rows = ((v.as_rows(g) if g is not None and hasattr(v, "as_rows") else g, v, slots) for g, v, slots in updates)
        return super()._apply(rows, *args, **state)


class Momentum(KernelOptimizer):  # bundle: members in use
    kernel = "Momentum"
    initial_slots = {"accum": 0.0}
    _slot_aliases = {"accum": "momentum"}

    def __init__(
        self,
        learning_rate: Setting,
        momentum: Setting,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, momentum=momentum)
        self.kernel_options = {"use_nesterov": use_nesterov}


class RMSProp(KernelOptimizer):  # bundle: members in use
    kernel = "RMSProp"
    initial_slots = {"ms": 1.0, "mom": 0.0}
    _slot_aliases = {"ms": "rms", "mom": "momentum"}

    def __init__(
        self,
        learning_rate: Setting,
        decay: Setting = 0.9,
        momentum: Setting = 0.0,
        epsilon: Setting = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, rho=decay, momentum=momentum, epsilon=epsilon)
        if centered:
            self.kernel, self.initial_slots = "CenteredRMSProp", {"ms": 1.0, "mg": 0.0, "mom": 0.0}


class Adagrad(KernelOptimizer):  # bundle: members in use
    kernel = "Adagrad"
    initial_slots = {"accum": 0.1}
    _slot_aliases = {"accum": "accumulator"}

    def __init__(
        self,
        learning_rate: Setting,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate)
        self.initial_slots = {"accum": initial_accumulator_value}


class Adadelta(KernelOptimizer):  # bundle: members in use
    kernel = "Adadelta"
    initial_slots = {"accum": 0.0, "accum_update": 0.0}

    def __init__(
        self,
        learning_rate: Setting = 0.001,
        rho: Setting = 0.95,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, rho=rho, epsilon=epsilon)


class Ftrl(KernelOptimizer):  # bundle: members in use
    kernel = "Ftrl"
    initial_slots = {"accum": 0.1, "linear": 0.0}

    def __init__(
        self,
        learning_rate: Setting,
        learning_rate_power: Setting = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Setting = 0.0,
        l2_regularization_strength: Setting = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        if l2_shrinkage_regularization_strength > 0:
            self.kernel, penalties["l2_shrinkage"] = "FtrlV2", l2_shrinkage_regularization_strength
        super().__init__(use_locking, name, lr=learning_rate, lr_power=learning_rate_power, **penalties)
        self.initial_slots = {"accum": initial_accumulator_value, "linear": 0.0}
        self._slot_labels = {"accum": accum_name, "linear": linear_name or (accum_name and name)}
