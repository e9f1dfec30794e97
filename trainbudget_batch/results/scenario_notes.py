"""What is noted under a scenario's working: the published runs that are most like it, and its framework's settings."""

from math import log

from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.speed import intervals
from trainbudget_batch.model.speed.forecast import MFU_BASIS
from trainbudget_batch.model.work import flops
from trainbudget_batch.model.work.methods import METHOD, PRETRAIN
from trainbudget_batch.results.best_options import Row

_NEAREST = 3


def nearest_runs(row: Row) -> list[Row]:
    if row.get(intervals.TYPICAL_MFU_PERCENT.name) is None:
        return []
    basis = row.get(MFU_BASIS.name) or "production"
    # A method with no measurements is forecast from pre-training.
    runs = catalog.published_runs(row.get(METHOD.name) or PRETRAIN).to_dicts() or catalog.published_runs().to_dicts()
    families = catalog.forecast_coefficients()["accelerators"]

    def distance(run: Row) -> float:
        return float(
            abs(log(run["active_parameters_b"] / row[flops.WORKING_PARAMETERS_B.name]))
            + 0.1 * (run["gpu"] != row["gpu"])
            + 2 * (families[run["gpu"]]["family"] != families.get(row["gpu"], {}).get("family"))
            + 1 * ((run["precision"] == "fp8") != (row["precision"] == "fp8"))
            + 2 * (run["architecture"] != row["architecture"])
            + 3 * (run["kind"] != basis)
        )

    return sorted(runs, key=distance)[:_NEAREST]


_SHARDS = "--parallelism.data_parallel_shard_degree"
_SETTINGS: dict[str, dict[str, str | dict[object, str]]] = {
    "megatron": {
        "tensor_parallel": "--tensor-model-parallel-size {}",
        "pipeline_parallel": "--pipeline-model-parallel-size {}",
        "context_parallel": "--context-parallel-size {}",
        "expert_parallel": "--expert-model-parallel-size {}",
        "micro_batch": "--micro-batch-size {}",
        "sequence_length": "--seq-length {}",
        "sequence_parallel": {"yes": "--sequence-parallel"},
        "zero_stage": {
            1: "--use-distributed-optimizer",
            2: "--use-megatron-fsdp --data-parallel-sharding-strategy optim_grads",
            3: "--use-megatron-fsdp --data-parallel-sharding-strategy optim_grads_params",
        },
        "recompute": {
            "selective": "--recompute-granularity selective",
            "full": "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1",
        },
    },
    "torchtitan": {
        "tensor_parallel": "--parallelism.tensor_parallel_degree {}",
        "pipeline_parallel": "--parallelism.pipeline_parallel_degree {}",
        "context_parallel": "--parallelism.context_parallel_degree {}",
        "expert_parallel": "--parallelism.expert_parallel_degree {}",
        "micro_batch": "--training.local_batch_size {}",
        "sequence_length": "--training.seq_len {}",
        "zero_stage": {0: f"{_SHARDS} 1", 3: f"{_SHARDS} -1"},
        "recompute": "--activation_checkpoint.mode {}",
    },
    "nanotron": {
        "data_parallel": "parallelism.dp={}",
        "tensor_parallel": "parallelism.tp={}",
        "pipeline_parallel": "parallelism.pp={}",
        "context_parallel": "parallelism.context_parallel_size={}",
        "expert_parallel": "parallelism.expert_parallel_size={}",
        "micro_batch": "tokens.micro_batch_size={}",
        "sequence_length": "tokens.sequence_length={}",
        "sequence_parallel": {"yes": "parallelism.tp_mode=REDUCE_SCATTER", "no": "parallelism.tp_mode=ALL_REDUCE"},
        "zero_stage": "optimizer.zero_stage={}",
        "recompute": {"full": "parallelism.recompute_layer=true"},
    },
    "transformers": {
        "micro_batch": "--per_device_train_batch_size {}",
        "zero_stage": {2: "--fsdp shard_grad_op", 3: "--fsdp full_shard"},
        "recompute": {"full": "--gradient_checkpointing"},
        "chunked_loss": {"yes": "--use_liger_kernel"},
    },
}


def framework_flags(row: Row) -> str:
    """Empty for a scenario with no layout. torchtitan's are those of its release 0.2."""
    if row.get("peak_memory_gb") is None:
        return ""
    flags = []
    for field, form in _SETTINGS[row["framework"]].items():
        value = int(row[field]) if isinstance(row[field], float) else row[field]
        if field in ("context_parallel", "expert_parallel") and value == 1:
            continue
        flags.append(form.format(value) if isinstance(form, str) else form.get(value, ""))
    return f"The layout in {row['framework']}: " + " ".join(filter(None, flags))
