"""Rows for the gradients that programs write themselves, and for the kernels that those call."""

from __future__ import annotations

from migrator.api.library.rows import supplied
from migrator.api.row import Row

# member of `gen_nn_ops`: (raw op, parameters)
_POOL = "ksize strides padding data_format name"
_KERNELS = {
    "relu_grad": ("ReluGrad", "gradients features name"),
    "relu6_grad": ("Relu6Grad", "gradients features name"),
    "elu_grad": ("EluGrad", "gradients outputs name"),
    "max_pool_grad": ("MaxPoolGrad", f"orig_input orig_output grad {_POOL}"),
    "avg_pool_grad": ("AvgPoolGrad", f"orig_input_shape grad {_POOL}"),
}

ROWS = (
    supplied("RegisterGradient", "register_gradient", makes="decorator"),
    supplied("python.framework.function.Defun", "defun", "*input_types **kwargs", makes="decorator"),
    *(
        Row(f"tf.python.ops.gen_nn_ops.{name}", f"tf.raw_ops.{op}", params=tuple(params.split()), same_positions=0)
        for name, (op, params) in _KERNELS.items()
    ),
    *(
        Row(
            f"tf.python.ops.resource_variable_ops.resource_scatter_{how}",
            f"tf.raw_ops.ResourceScatter{how.title()}",
            params=("resource", "indices", "updates", "name"),
            same_positions=0,
            traits=frozenset({"stateful", "valueless"}),
        )
        for how in ("add", "update")
    ),
)

# Earlier versions kept the kernels private.
ALIASES = {f"tf.python.ops.gen_nn_ops._{name}": f"tf.python.ops.gen_nn_ops.{name}" for name in _KERNELS}
