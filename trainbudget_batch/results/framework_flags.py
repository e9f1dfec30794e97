"""A scenario's layout, as its framework's own settings. torchtitan's are those of its release 0.2."""

from collections.abc import Mapping
from typing import Any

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
        "zero_stage": {
            0: "--parallelism.data_parallel_shard_degree 1",
            3: "--parallelism.data_parallel_shard_degree -1",
        },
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


def framework_flags(row: Mapping[str, Any]) -> str:
    """Empty for a scenario with no layout."""
    if row.get("peak_memory_gb") is None:
        return ""
    flags = []
    for field, form in _SETTINGS[row["framework"]].items():
        value = int(row[field]) if isinstance(row[field], float) else row[field]
        if field in ("context_parallel", "expert_parallel") and value == 1:
            continue
        flags.append(form.format(value) if isinstance(form, str) else form.get(value, ""))
    return f"The layout in {row['framework']}: " + " ".join(filter(None, flags))
