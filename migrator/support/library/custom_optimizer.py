"""The base of the optimizers that a project defines itself."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable

import tensorflow as tf

from migrator.support.hints import DTypeLike, Gradient, Nest, ShapeLike, TensorLike
from migrator.support.library.contrib_optimizers import summed_rows
from migrator.support.optimizers import Optimizer, Setting
from migrator.support.replay import once
from migrator.support.scopes import name_scope
from migrator.support.slots import Slots, new_slot
from migrator.support.updates import run_updates


class CustomOptimizer(Optimizer, abc.ABC):  # bundle: members in use
    """Calls a subclass's `_create_slots`, `_prepare`, `_apply_dense` or `_apply_sparse`, and `_finish`, in order."""

    name = ""

    def __init__(self, use_locking: bool, name: str) -> None:
        tf.Module.__init__(self)
        self._use_locking, self._name = use_locking, name
        self._late_slots = once(Slots)

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        """`isinstance` takes every optimizer for one of these."""
        return issubclass(other, Optimizer) if cls is CustomOptimizer else NotImplemented

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Gradient | None, tf.Variable]],
        global_step: tf.Variable | None = None,
        name: str | None = None,
    ) -> None:
        pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
        if not pairs:
            raise ValueError("No gradients provided for any variable")
        self.__dict__.update(once(lambda: self._set_by_create_slots([variable for _, variable in pairs])))
        gradients = [g if isinstance(g, tf.IndexedSlices) else tf.convert_to_tensor(g) for g, _ in pairs]
        with name_scope(name, self._name) as scope, tf.control_dependencies(gradients):
            self._prepare()
            updates = [self._apply_to(one, gradient) for gradient, (_, one) in zip(gradients, pairs, strict=True)]
            run_updates(self._finish(updates, scope))
            if global_step is not None:
                global_step.assign_add(1)

    def _set_by_create_slots(self, variables: list[tf.Variable]) -> dict[str, object]:
        """The attributes that it sets. A later trace may construct the optimizer again, and needs them too."""
        before = dict(vars(self))
        self._create_slots(variables)
        return {key: value for key, value in vars(self).items() if value is not before.get(key, self)}

    def _apply_to(self, variable: tf.Variable, gradient: Gradient) -> Nest:
        if not isinstance(gradient, tf.IndexedSlices):
            update = self._apply_dense(gradient, variable)
        else:
            update = self._apply_sparse_duplicate_indices(gradient, variable)
        run_updates(update)
        if variable.constraint is not None:
            variable.assign(variable.constraint(variable))
        return update

    def _create_slots(self, var_list: list[tf.Variable]) -> None:
        """Make the state for these variables."""

    def _prepare(self) -> None:
        """Make the tensors that all updates of a step share."""

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Nest:
        return self._resource_apply_dense(grad, var)

    def _resource_apply_dense(self, grad: tf.Tensor, handle: tf.Variable) -> Nest:
        raise NotImplementedError

    def _apply_sparse_duplicate_indices(self, grad: tf.IndexedSlices, var: tf.Variable) -> Nest:
        rows, slopes = summed_rows(grad)
        return self._apply_sparse(tf.IndexedSlices(slopes, rows, grad.dense_shape), var)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> Nest:
        return self._resource_apply_sparse(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: tf.Tensor, handle: tf.Variable, indices: tf.Tensor) -> Nest:
        raise NotImplementedError

    def _finish(self, update_ops: list[Nest], name_scope: str) -> Nest:
        return update_ops

    def _get_or_make_slot(self, var: tf.Variable, val: TensorLike, slot_name: str, op_name: str) -> tf.Variable:
        if self._late_slots.find(var) is None:
            self._late_slots.add(var, {})
        slots = self._late_slots.find(var)
        assert slots is not None
        if slot_name not in slots:
            slots[slot_name] = new_slot(var, op_name, lambda: tf.identity(val))
        return slots[slot_name]

    def _get_or_make_slot_with_initializer(
        self,
        var: tf.Variable,
        initializer: Callable[..., tf.Tensor],
        shape: ShapeLike,
        dtype: DTypeLike,
        slot_name: str,
        op_name: str,
    ) -> tf.Variable:
        return self._get_or_make_slot(var, initializer(list(shape), dtype=dtype), slot_name, op_name)

    def _zeros_slot(self, var: tf.Variable, slot_name: str, op_name: str) -> tf.Variable:
        return self._get_or_make_slot(var, tf.zeros_like(var), slot_name, op_name)

    def _create_non_slot_variable(
        self, initial_value: TensorLike, name: str, colocate_with: tf.Variable
    ) -> tf.Variable:
        shared = self._late_slots.shared
        if name not in shared:
            shared[name] = new_slot(colocate_with, name, lambda: initial_value, per_variable=False)
        return shared[name]

    def _get_non_slot_variable(self, name: str, graph: object = None) -> tf.Variable | None:
        return self._late_slots.shared.get(name)

    def _call_if_callable(self, param: Setting) -> Setting:
        return param() if callable(param) else param

    def get_name(self) -> str:
        return self._name

    def get_slot(self, var: tf.Variable, name: str) -> tf.Variable | None:
        return (self._late_slots.find(var) or {}).get(name)

    def get_slot_names(self) -> list[str]:
        return sorted({name for slots in self._late_slots.by_name.values() for name in slots})

    def variables(self) -> list[tf.Variable]:
        return sorted(tf.nest.flatten([self._late_slots.by_name, self._late_slots.shared]), key=lambda one: one.name)
