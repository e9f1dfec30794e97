"""The inputs that say how a model is laid out on its GPUs. layout.py gives their used values."""

from trainbudget_batch.model.base_model import YES_OR_NO
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Number, Topic

OPTIMIZER_BYTES = Number(
    "optimizer_bytes",
    label="Optimizer bytes",
    topic=Topic.MEMORY,
    meaning="For each trained parameter, beside 4 for weights and gradients. "
    "If blank, 12 for Adam in fp32. transformers keeps 4 in a run that is not sharded, and for an adapter.",
    low=0,
    high=64,
    naming="{} optimizer bytes",
)
TENSOR_PARALLEL = Number(
    "tensor_parallel",
    label="Tensor parallel",
    topic=Topic.MEMORY,
    meaning="GPUs that split each layer.",
    low=1,
    high=10_000,
    display=Display.WHOLE,
    naming="TP {}",
    headers="tp|tensor parallel size|tensor parallelism",
)
PIPELINE_PARALLEL = Number(
    "pipeline_parallel",
    label="Pipeline parallel",
    topic=Topic.MEMORY,
    meaning="Stages that the layers are split into.",
    low=1,
    high=10_000,
    display=Display.WHOLE,
    naming="PP {}",
    headers="pp|pipeline parallel size|pipeline parallelism",
)
ZERO_STAGE = Number(
    "zero_stage",
    label="ZeRO stage",
    topic=Topic.MEMORY,
    meaning="What the data-parallel copies share out: 1 the optimizer, 2 the gradients too, 3 the weights too. "
    "If blank, the framework's, or 1 once a layout is given.",
    low=0,
    high=3,
    display=Display.WHOLE,
    naming="ZeRO {}",
    headers="zero",
)
CONTEXT_PARALLEL = Number(
    "context_parallel",
    label="Context parallel",
    topic=Topic.MEMORY,
    meaning="GPUs that split each sequence.",
    low=1,
    high=10_000,
    display=Display.WHOLE,
    naming="CP {}",
    headers="cp|context parallel size|context parallelism",
)
EXPERT_PARALLEL = Number(
    "expert_parallel",
    label="Expert parallel",
    topic=Topic.MEMORY,
    meaning="Data-parallel GPUs that share out a layer's experts.",
    low=1,
    high=10_000,
    display=Display.WHOLE,
    naming="EP {}",
    headers="ep|expert parallel size|expert parallelism",
)
MICRO_BATCH = Number(
    "micro_batch",
    label="Micro-batch",
    topic=Topic.MEMORY,
    meaning="Sequences on one model copy at a time. 1 if blank.",
    low=1,
    high=100_000,
    display=Display.WHOLE,
    naming="micro-batch {}",
    headers="micro batch size|mbs|per device train batch size|per device batch size|local batch size",
)
RECOMPUTE = Choice(
    "recompute",
    label="Recompute",
    topic=Topic.MEMORY,
    meaning="The activations that the backward pass works out again. Under flash attention, selective saves memory "
    "only in torchtitan.",
    choices={"none": "no|off|false", "selective": "sac|partial", "full": "yes|on|true|all"},
    headers="recomputation|activation recomputation|activation checkpointing|gradient checkpointing",
)
SEQUENCE_PARALLEL = Choice(
    "sequence_parallel",
    label="Sequence parallel",
    topic=Topic.MEMORY,
    meaning="Tensor parallelism also splits the norms' activations. If blank, yes where tensor_parallel is above 1.",
    choices=YES_OR_NO,
    headers="sequence parallelism",
)
CHUNKED_LOSS = Choice(
    "chunked_loss",
    label="Chunked loss",
    topic=Topic.MEMORY,
    meaning="The loss never holds all logits at once, as with a fused linear cross-entropy. no if blank.",
    choices=YES_OR_NO,
)
FRAMEWORK = Choice(
    "framework",
    label="Framework",
    topic=Topic.MEMORY,
    meaning="Sets the bytes of state and of logits, and the allocator's overhead. megatron if blank.",
    choices={
        "megatron": "megatron lm|megatron core|megatron bridge|mcore|nemo",
        "torchtitan": "",
        "nanotron": "",
        "transformers": "hugging face|hf|hf transformers|hf trainer|trl",
    },
    headers="training framework",
)
LAYOUT = Choice(
    "layout",
    label="Layout",
    topic=Topic.MEMORY,
    meaning="auto chooses the layout fields that are blank. With typed, a blank means no such split. If blank, auto "
    "where no layout field is typed.",
    choices={"auto": "automatic", "typed": "manual|as typed"},
)
RECOMPUTE.naming = "{} recompute"
SEQUENCE_PARALLEL.naming = "sequence parallel {}"
CHUNKED_LOSS.naming = "chunked loss {}"
LAYOUT.naming = "layout {}"
