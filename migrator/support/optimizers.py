"""Optimizers with TensorFlow 1's update rules and state. Keras's give other numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from migrator.support.gradients import backpropagate, current_tape, tape_paused
from migrator.support.replay import once, outside_trace


class Optimizer:
    """Updates variables at once. A hyperparameter is a number, a tensor, a variable, or a function that gives one."""

    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str, **hyperparameters: Any) -> None:
        self.use_locking, self.name, self.hyperparameters = use_locking, name, hyperparameters

    def minimize(
        self,
        loss: Any,
        global_step: tf.Variable | None = None,
        var_list: Any = None,
        gate_gradients: int = 1,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
        *,
        tape: tf.GradientTape | None = None,
    ) -> None:
        tape = tape or current_tape()
        loss = tf.convert_to_tensor(loss)
        with tape_paused(tape):
            self.apply_gradients(self.compute_gradients(loss, var_list, grad_loss=grad_loss, tape=tape), global_step)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = 1,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
        *,
        tape: tf.GradientTape | None = None,
    ) -> list[tuple[Any, tf.Variable]]:
        """Pairs of a gradient, or None, and its variable: by default each trainable one that the tape saw."""
        tape = tape or current_tape()
        if var_list is None:
            var_list = [one for one in tape.watched_variables() if getattr(one, "is_trained", one.trainable)]
        variables = tf.nest.flatten(var_list)
        if loss is None:  # this step lacks an input of it
            return [(None, one) for one in variables]
        return list(zip(backpropagate(tape, loss, variables, grad_loss), variables, strict=True))

    def apply_gradients(
        self, grads_and_vars: Iterable[tuple[Any, tf.Variable]], global_step: Any = None, name: str | None = None
    ) -> None:
        pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
        if not pairs:
            raise ValueError("No gradients provided for any variable")
        # Python numbers pass through float32 even for float64 variables, as they did in TensorFlow 1.
        values = {
            key: tf.convert_to_tensor(one() if callable(one) else one) for key, one in self.hyperparameters.items()
        }
        pairs = [(g if isinstance(g, tf.IndexedSlices) else tf.convert_to_tensor(g, v.dtype), v) for g, v in pairs]
        # A step that fails on the way, as at the end of a dataset, must change nothing.
        with tf.control_dependencies([getattr(gradient, "values", gradient) for gradient, _ in pairs]):
            self._update_all(pairs, values)
            if global_step is not None:
                global_step.assign_add(1)

    def _update_all(self, pairs: list[tuple[Any, tf.Variable]], values: dict[str, tf.Tensor]) -> None:
        for gradient, variable in pairs:
            self._update(gradient, variable, {key: tf.cast(value, variable.dtype) for key, value in values.items()})
            if variable.constraint is not None:
                variable.assign(variable.constraint(variable))

    def _update(self, gradient: Any, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        raise NotImplementedError

    def get_name(self) -> str:
        return self.name

    def variables(self) -> list[tf.Variable]:
        return []

    def get_slot_names(self) -> list[str]:
        return []

    def get_slot(self, var: tf.Variable, name: str) -> tf.Variable | None:
        return None


class GradientDescent(Optimizer):
    def __init__(self, learning_rate: Any, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name, lr=learning_rate)

    def _update(self, gradient: Any, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        if isinstance(gradient, tf.IndexedSlices):
            variable.scatter_sub(tf.IndexedSlices(gradient.values * values["lr"], gradient.indices))
        else:
            tf.raw_ops.ResourceApplyGradientDescent(
                var=variable.handle, alpha=values["lr"], delta=gradient, use_locking=self.use_locking
            )


def new_slot(beside: tf.Variable, name: str, initial: Callable[[], Any], per_variable: bool = True) -> tf.Variable:
    """An untrainable variable, in the store of the variable `beside` if that has one."""
    if hasattr(beside, "new_slot"):
        return outside_trace(lambda: beside.new_slot(name, initial, per_variable))
    name = f"{beside.name.removesuffix(':0')}/{name}" if per_variable else name
    return outside_trace(lambda: tf.Variable(initial(), trainable=False, name=name))


def _summed_rows(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    rows, positions = tf.unique(gradient.indices)
    return tf.IndexedSlices(tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows)), rows)


class _SlotOptimizer(Optimizer):
    """An optimizer that keeps state for each variable, and updates with one of TensorFlow's fused kernels."""

    kernel: str
    kernel_options: dict[str, Any] = {}
    initial_slots: dict[str, float]  # in creation order, which decides their names
    slot_aliases: dict[str, str] = {}  # what `get_slot` calls them, where the kernel has another name

    def __init__(self, use_locking: bool, name: str, **hyperparameters: Any) -> None:
        super().__init__(use_locking, name, **hyperparameters)
        self.slot_labels: dict[str, str | None] = {}
        # Shared with the copies of this optimizer that later traces construct.
        self._slots, self._scalars = once(lambda: ({}, {}))

    def _update_all(self, pairs: list[tuple[Any, tf.Variable]], values: dict[str, tf.Tensor]) -> None:
        for _, variable in pairs:
            if variable.ref() not in self._slots:
                self._slots[variable.ref()] = {slot: self._new_slot(variable, slot) for slot in self.initial_slots}
        super()._update_all([(_summed_rows(g) if isinstance(g, tf.IndexedSlices) else g, v) for g, v in pairs], values)

    def _new_slot(self, variable: tf.Variable, slot: str) -> tf.Variable:
        fill = tf.constant_initializer(self.initial_slots[slot])
        label = self.slot_labels.get(slot) or self.name
        if not hasattr(variable, "store") and (number := list(self.initial_slots).index(slot)):
            label += f"_{number}"  # a store would number it
        return new_slot(variable, label, lambda: fill(variable.shape, variable.dtype))

    def _update(self, gradient: Any, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        arguments = {slot: state.handle for slot, state in self._slots[variable.ref()].items()}
        arguments.update(values, var=variable.handle, use_locking=self.use_locking, **self.kernel_options)
        if isinstance(gradient, tf.IndexedSlices):
            kernel = getattr(tf.raw_ops, f"ResourceSparseApply{self.kernel}")
            kernel(grad=gradient.values, indices=gradient.indices, **arguments)
        else:
            getattr(tf.raw_ops, f"ResourceApply{self.kernel}")(grad=gradient, **arguments)

    def variables(self) -> list[tf.Variable]:
        slots = [state for states in self._slots.values() for state in states.values()]
        return sorted([*slots, *self._scalars.values()], key=lambda state: state.name)

    def get_slot_names(self) -> list[str]:
        return sorted(self.slot_aliases.get(slot, slot) for slot in self.initial_slots) if self._slots else []

    def get_slot(self, var: tf.Variable, name: str) -> tf.Variable | None:
        states = self._slots.get(var.ref(), {})
        return {self.slot_aliases.get(slot, slot): state for slot, state in states.items()}.get(name)


class Momentum(_SlotOptimizer):
    kernel = "Momentum"
    initial_slots = {"accum": 0.0}
    slot_aliases = {"accum": "momentum"}

    def __init__(
        self,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, momentum=momentum)
        self.kernel_options = {"use_nesterov": use_nesterov}


class Adam(_SlotOptimizer):
    kernel = "Adam"
    initial_slots = {"m": 0.0, "v": 0.0}

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)

    def _update_all(self, pairs: list[tuple[Any, tf.Variable]], values: dict[str, tf.Tensor]) -> None:
        powers = {beta: self._power(beta, pairs[0][1]) for beta in ("beta1", "beta2")}
        super()._update_all(pairs, {**values, **{f"{beta}_power": power.value() for beta, power in powers.items()}})
        for beta, power in powers.items():
            power.assign(power * values[beta])

    def _power(self, beta: str, beside: tf.Variable) -> tf.Variable:
        if beta not in self._scalars:
            start = self.hyperparameters[beta]
            self._scalars[beta] = new_slot(beside, f"{beta}_power", start if callable(start) else lambda: start, False)
        return self._scalars[beta]

    def _update(self, gradient: Any, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        update = self._update_rows if isinstance(gradient, tf.IndexedSlices) else super()._update
        update(gradient, variable, values)

    def _update_rows(self, gradient: Any, variable: tf.Variable, values: dict[str, tf.Tensor]) -> None:
        """There is no sparse kernel: every row decays and moves, with or without a gradient."""
        m, v = self._moved_moments(gradient, variable, values)
        variable.assign_sub(self._change(m, v, values))

    def _moved_moments(self, gradient: Any, variable: tf.Variable, values: dict[str, tf.Tensor]) -> tuple[Any, Any]:
        m, v = self._slots[variable.ref()].values()
        for moment, beta, rows in (m, values["beta1"], gradient.values), (v, values["beta2"], gradient.values**2):
            moment.assign(moment * beta)
            moment.scatter_add(tf.IndexedSlices(rows * (1 - beta), gradient.indices))
        return m, v

    def _change(self, m: Any, v: Any, values: dict[str, tf.Tensor]) -> tf.Tensor:
        rate = values["lr"] * tf.sqrt(1 - values["beta2_power"]) / (1 - values["beta1_power"])
        return rate * m / (tf.sqrt(v) + values["epsilon"])


class RMSProp(_SlotOptimizer):
    slot_aliases = {"ms": "rms", "mom": "momentum"}

    def __init__(
        self,
        learning_rate: Any,
        decay: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: Any = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, rho=decay, momentum=momentum, epsilon=epsilon)
        self.kernel = "CenteredRMSProp" if centered else "RMSProp"
        self.initial_slots = {"ms": 1.0, "mg": 0.0, "mom": 0.0} if centered else {"ms": 1.0, "mom": 0.0}


class Adagrad(_SlotOptimizer):
    kernel = "Adagrad"
    slot_aliases = {"accum": "accumulator"}

    def __init__(
        self,
        learning_rate: Any,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate)
        self.initial_slots = {"accum": initial_accumulator_value}


class Adadelta(_SlotOptimizer):
    kernel = "Adadelta"
    initial_slots = {"accum": 0.0, "accum_update": 0.0}

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, rho=rho, epsilon=epsilon)


class Ftrl(_SlotOptimizer):
    kernel = "Ftrl"

    def __init__(
        self,
        learning_rate: Any,
        learning_rate_power: Any = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Any = 0.0,
        l2_regularization_strength: Any = 0.0,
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
        self.slot_labels = {"accum": accum_name, "linear": linear_name}
