"""State that lasts only as long as the process: the position of an iterator, or the contents of a queue."""

from __future__ import annotations

from collections.abc import Callable

import tensorflow as tf

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow makes a new resource each time it is given this name.


class Transient(tf.saved_model.experimental.TrackableResource):
    """An export must know all that its steps use. This is not saved with it: a loaded model gets a new one."""

    is_opaque = True

    def __init__(self, name: str, create: Callable[[], tf.Tensor], handle: tf.Tensor | None = None) -> None:
        super().__init__()
        self.name, self._create_resource = name, create
        self._resource_handle = create() if handle is None else handle


class Flag(Transient):
    """False in each process. A `tf.Variable` would bring its value back from a checkpoint."""

    def __init__(self) -> None:
        super().__init__("flag", lambda: tf.raw_ops.VarHandleOp(dtype=tf.bool, shape=[], shared_name=_ANONYMOUS))
        self._initialize()

    def _initialize(self) -> None:
        self.set(False)

    def set(self, value: bool) -> None:
        tf.raw_ops.AssignVariableOp(resource=self.resource_handle, value=value)

    def is_set(self) -> tf.Tensor:
        return tf.raw_ops.ReadVariableOp(resource=self.resource_handle, dtype=tf.bool)


def keep_data_out_of_exports(graph: tf.Graph) -> None:
    """Each dataset that the trace has taken from outside is an empty one in an export."""
    while hasattr(graph, "external_captures"):
        for handle in graph.external_captures:
            if handle.dtype == tf.variant and not tf.is_symbolic_tensor(handle) and not hasattr(handle, "stand_in"):
                handle.stand_in = Transient("dataset", _empty_dataset, handle)
        graph = graph.outer_graph


def _empty_dataset() -> tf.Tensor:
    return tf.data.experimental.to_variant(tf.data.Dataset.range(0))
