"""The optimizers that fewer programs use: proximal and dual-averaging rules, AdaMax, and the sign rules."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

from migrator.support.hints import Gradient
from migrator.support.library.contrib_optimizers import summed_rows
from migrator.support.optimizers import Adam, KernelOptimizer, Optimizer, Setting


class ProximalGradientDescent(Optimizer):
    def __init__(
        self,
        learning_rate: Setting,
        l1_regularization_strength: Setting = 0.0,
        l2_regularization_strength: Setting = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        super().__init__(use_locking, name, alpha=learning_rate, **penalties)

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        if isinstance(gradient, tf.IndexedSlices):
            rows, slopes = summed_rows(gradient)
            tf.raw_ops.ResourceSparseApplyProximalGradientDescent(
                var=variable.handle, grad=slopes, indices=rows, **values
            )
        else:
            tf.raw_ops.ResourceApplyProximalGradientDescent(var=variable.handle, delta=gradient, **values)


class ProximalAdagrad(KernelOptimizer):
    kernel = "ProximalAdagrad"
    initial_slots = {"accum": 0.1}
    _slot_aliases = {"accum": "accumulator"}

    def __init__(
        self,
        learning_rate: Setting,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: Setting = 0.0,
        l2_regularization_strength: Setting = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        super().__init__(use_locking, name, lr=learning_rate, **penalties)
        self.initial_slots = {"accum": initial_accumulator_value}


class AdagradDA(KernelOptimizer):
    kernel = "AdagradDA"
    initial_slots = {"gradient_accumulator": 0.0, "gradient_squared_accumulator": 0.1}

    def __init__(
        self,
        learning_rate: Setting,
        global_step: tf.Variable,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: Setting = 0.0,
        l2_regularization_strength: Setting = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        super().__init__(use_locking, name, lr=learning_rate, **penalties)
        self.global_step = global_step
        squared = initial_gradient_squared_accumulator_value
        self.initial_slots = {"gradient_accumulator": 0.0, "gradient_squared_accumulator": squared}

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        super()._update(gradient, variable, slots, {**values, "global_step": self.global_step + 1})


class AdaMax(Adam):
    """Adam with a running maximum for its second moment. With a sparse gradient, only its rows change."""

    powered = ("beta1",)

    def __init__(
        self,
        learning_rate: Setting = 0.001,
        beta1: Setting = 0.9,
        beta2: Setting = 0.999,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        if not isinstance(gradient, tf.IndexedSlices):
            handles = {"var": variable.handle, "m": slots["m"].handle, "v": slots["v"].handle}
            tf.raw_ops.ResourceApplyAdaMax(grad=gradient, **handles, **values)
            return
        rows, slopes = summed_rows(gradient)
        m = tf.gather(slots["m"], rows) * values["beta1"] + slopes * (1 - values["beta1"])
        v = tf.maximum(tf.gather(slots["v"], rows) * values["beta2"], tf.abs(slopes))
        slots["m"].scatter_update(tf.IndexedSlices(m, rows))
        slots["v"].scatter_update(tf.IndexedSlices(v, rows))
        change = values["lr"] / (1 - values["beta1_power"]) * (m / (v + values["epsilon"]))
        variable.scatter_sub(tf.IndexedSlices(change, rows))


class _SignOptimizer(Optimizer):
    """Scales a gradient by whether its sign agrees with that of its average. Only the given rows move."""

    initial_slots = {"m": 0.0}
    _scale: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

    def _update(self, gradient: Gradient, variable: tf.Variable, slots: dict, values: dict[str, tf.Tensor]) -> None:
        gradient, beta = tf.convert_to_tensor(gradient), values["beta"]
        average = slots["m"].assign(slots["m"] * beta + gradient * (1 - beta))
        variable.assign_sub(values["lr"] * self._scale(values["base"], tf.sign(gradient) * tf.sign(average)) * gradient)


class AddSign(_SignOptimizer):
    _scale = staticmethod(tf.add)

    def __init__(
        self,
        learning_rate: Setting = 0.1,
        alpha: Setting = 1.0,
        beta: Setting = 0.9,
        *,
        use_locking: bool = False,
        name: str = "AddSignOptimizer",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, base=alpha, beta=beta)


class PowerSign(_SignOptimizer):
    _scale = staticmethod(tf.pow)

    def __init__(
        self,
        learning_rate: Setting = 0.1,
        base: Setting = 2.718281828459045,
        beta: Setting = 0.9,
        *,
        use_locking: bool = False,
        name: str = "PowerSignOptimizer",
    ) -> None:
        super().__init__(use_locking, name, lr=learning_rate, base=base, beta=beta)
