"""What an estimator is configured with, and what its `model_fn` gives back."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from migrator.support.checkpoints import VariableCheckpoints
from migrator.support.hints import Nest


class ModeKeys:
    TRAIN, EVAL, PREDICT = "train", "eval", "infer"
    INFER = PREDICT


@dataclasses.dataclass
class ModelScaffold:
    """`init_fn` runs if there is no checkpoint to restore. It gets this object, and None where a session stood."""

    init_fn: Callable[..., object] | None = None
    summary_op: Nest = None
    saver: VariableCheckpoints | None = None
    init_op: Nest = None  # These three are for monitored loops alone.
    init_feed: dict | None = None
    local_init_op: Nest = None


@dataclasses.dataclass
class EstimatorSpec:
    mode: str
    predictions: Nest = None
    loss: tf.Tensor | None = None
    train_op: Nest = None
    eval_metric_ops: Mapping[str, tuple] | None = None
    export_outputs: Mapping[str, Nest] | None = None
    training_chief_hooks: Sequence | None = None
    training_hooks: Sequence | None = None
    scaffold: ModelScaffold | None = None
    evaluation_hooks: Sequence | None = None
    prediction_hooks: Sequence | None = None

    _replace = dataclasses.replace

    def __post_init__(self) -> None:
        needed = {ModeKeys.TRAIN: ("loss", "train_op"), ModeKeys.EVAL: ("loss",), ModeKeys.PREDICT: ("predictions",)}
        for name in needed[self.mode]:
            if getattr(self, name) is None:
                raise ValueError(f"Missing {name}.")


@dataclasses.dataclass
class RunConfig:
    """Checkpoints are written every ten minutes, unless either interval is given."""

    model_dir: str | None = None
    tf_random_seed: int | None = None
    save_summary_steps: int | None = 100
    save_checkpoints_steps: int | None = None
    save_checkpoints_secs: float | None = 600
    session_config: None = None
    keep_checkpoint_max: int | None = 5
    keep_checkpoint_every_n_hours: float = 10000
    log_step_count_steps: int | None = 100

    # It is the only worker.
    is_chief, master, cluster_spec, train_distribute = True, "", None, None
    task_type, task_id, num_worker_replicas, num_ps_replicas = "worker", 0, 1, 0

    def __post_init__(self) -> None:
        if self.save_checkpoints_steps:
            self.save_checkpoints_secs = None

    def replace(self, **changes: Nest) -> RunConfig:
        if changes.get("save_checkpoints_secs"):
            changes.setdefault("save_checkpoints_steps", None)
        return dataclasses.replace(self, **changes)


@dataclasses.dataclass
class WarmStartSettings:
    ckpt_to_initialize_from: str
    vars_to_warm_start: str | Sequence[str] | None = ".*"
    var_name_to_prev_var_name: Mapping[str, str] | None = None
