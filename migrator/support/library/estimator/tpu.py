"""What a `TPUEstimator` did without a TPU."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from migrator.support.hints import Nest
from migrator.support.library.estimator.specs import EstimatorSpec, ModeKeys, RunConfig, WarmStartSettings
from migrator.support.library.estimator.trainer import Estimator


class InputPipelineConfig:
    PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2, BROADCAST, SLICED = range(1, 6)


@dataclasses.dataclass
class TPUConfig:
    """Nothing reads these settings."""

    iterations_per_loop: int = 2
    num_shards: int | None = None
    num_cores_per_replica: int | None = None
    per_host_input_for_training: int = True
    tpu_job_name: str | None = None
    initial_infeed_sleep_secs: float | None = None
    input_partition_dims: Nest = None
    eval_training_input_configuration: int = InputPipelineConfig.PER_HOST_V1
    experimental_host_call_every_n_steps: int = 1

    def __post_init__(self) -> None:
        if isinstance(self.per_host_input_for_training, bool):
            self.per_host_input_for_training += InputPipelineConfig.PER_SHARD_V1


@dataclasses.dataclass(kw_only=True)
class TPURunConfig(RunConfig):
    tpu_config: TPUConfig | None = None
    evaluation_master: str | None = None
    master: str = ""
    cluster: object = None


def TPUEstimatorSpec(
    mode: str,
    predictions: Nest = None,
    loss: Nest = None,
    train_op: Nest = None,
    eval_metrics: tuple[Callable[..., dict], Nest] | None = None,
    export_outputs: Nest = None,
    scaffold_fn: Callable[[], Nest] | None = None,
    **hooks: Nest,
) -> EstimatorSpec:
    function, given = eval_metrics or (dict, {})
    metrics = function(**given) if isinstance(given, dict) else function(*given)
    scaffold = scaffold_fn() if scaffold_fn else None
    return EstimatorSpec(mode, predictions, loss, train_op, metrics, export_outputs, scaffold=scaffold, **hooks)


def single_shard(opt: Nest, *args: Nest, **kwargs: Nest) -> Nest:
    """With one shard there are no gradients to combine."""
    return opt


class TPUEstimator(Estimator):
    """Adds the mode's batch size to `params`."""

    def __init__(
        self,
        model_fn: Callable[..., EstimatorSpec],
        model_dir: str | None = None,
        config: RunConfig | None = None,
        params: Nest = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        *,
        warm_start_from: str | WarmStartSettings | None = None,
    ) -> None:
        if use_tpu:
            raise NotImplementedError("this trainer runs on a CPU or a GPU; pass use_tpu=False")
        super().__init__(model_fn, model_dir, config, params, warm_start_from)
        sizes = train_batch_size, eval_batch_size, predict_batch_size
        self._batch_sizes = dict(zip((ModeKeys.TRAIN, ModeKeys.EVAL, ModeKeys.PREDICT), sizes, strict=True))

    def _params_for(self, mode: str) -> Nest:
        params, size = self.params, self._batch_sizes[mode]
        for key, value in {"use_tpu": False, **({"batch_size": size} if size else {})}.items():
            params.update({key: value}) if isinstance(params, dict) else setattr(params, key, value)
        return params
