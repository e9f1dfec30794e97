"""The inputs that say how a model is laid out on its GPUs, and the value that each takes if blank."""

from trainbudget_batch.formula.tree import Forward, Lookup, Node, any_of, first_of, given, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Number, Step, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, GPU_MEMORY_GB, GPUS_PER_NODE, NODES
from trainbudget_batch.model.sizing.base_model import YES_OR_NO
from trainbudget_batch.model.sizing.shape import HEADS
from trainbudget_batch.model.work.methods import HAS_ADAPTER, HAS_OPTIMIZER
from trainbudget_batch.model.work.workload import PARAMETERS_B, SEQUENCE_LENGTH, for_models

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

ASSUMED_FRAMEWORK = "megatron"
SPLITS = (TENSOR_PARALLEL, PIPELINE_PARALLEL, CONTEXT_PARALLEL, EXPERT_PARALLEL)
LAYOUT_FIELDS = (*SPLITS, ZERO_STAGE, MICRO_BATCH, RECOMPUTE, SEQUENCE_PARALLEL)


def of_framework(column: str) -> Node:
    return Lookup("frameworks", column, {"name": FRAMEWORK})


HAS_SHAPE = given(HEADS) & given(SEQUENCE_LENGTH) & HAS_OPTIMIZER & given(PARAMETERS_B)
IS_SIZED = Step(
    "is_sized",
    label="Has a peak memory",
    topic=Topic.MEMORY,
    formula=when(HAS_SHAPE, given(GPU_COUNT)),
    meaning="Training has one, once it has a base model, a sequence length and a GPU count.",
)
_NONE_IS_TYPED = ~any_of(*(given(field.typed) for field in LAYOUT_FIELDS))
LAYOUT.used_as(
    when(HAS_SHAPE, when(given(GPU_MEMORY_GB), first_of(LAYOUT.typed, when(_NONE_IS_TYPED, "auto", "typed")), "typed"))
)
IS_AUTO_LAYOUT = LAYOUT.equals("auto")

SEARCHED = {field: Forward(f"searched_{field.name}", field.type) for field in (*SPLITS, RECOMPUTE)}
"""What layout: auto chooses for each of these fields."""
for _field, _chosen in SEARCHED.items():
    _blank = when(IS_SIZED, when(IS_AUTO_LAYOUT, _chosen, "none" if _field is RECOMPUTE else 1))
    _field.used_as(for_models(first_of(_field.typed, _blank)))

SPLITS_MODEL = given(TENSOR_PARALLEL) | given(PIPELINE_PARALLEL) | given(CONTEXT_PARALLEL)
FRAMEWORK.used_as(when(HAS_SHAPE, first_of(FRAMEWORK.typed, ASSUMED_FRAMEWORK)))
# From typed values alone, since the searches for a count and a layout rest on the optimizer's size.
_TYPED_COPY = first_of(TENSOR_PARALLEL.typed, 1) * first_of(PIPELINE_PARALLEL.typed, 1)
_HAS_SEVERAL_COPIES = GPU_COUNT.says_keyword | (first_of(GPU_COUNT.typed, NODES.typed * GPUS_PER_NODE) > _TYPED_COPY)
_SHARDS_WHOLE_MODEL = ~HAS_ADAPTER & _HAS_SEVERAL_COPIES & ~ZERO_STAGE.typed.equals(0)
_OPTIMIZER_OF_FRAMEWORK = when(
    _SHARDS_WHOLE_MODEL, of_framework("sharded_optimizer_bytes"), of_framework("optimizer_bytes")
)
OPTIMIZER_BYTES.used_as(
    for_models(when(HAS_OPTIMIZER, first_of(OPTIMIZER_BYTES.typed, _OPTIMIZER_OF_FRAMEWORK, 12), 0))
)
ZERO_STAGE.used_as(
    for_models(first_of(ZERO_STAGE.typed, when(IS_SIZED, of_framework("zero_stage")), when(SPLITS_MODEL, 1)))
)
MICRO_BATCH.used_as(for_models(first_of(MICRO_BATCH.typed, when(IS_SIZED, 1))))
CHUNKED_LOSS.used_as(when(IS_SIZED, first_of(CHUNKED_LOSS.typed, "no")))
SEQUENCE_PARALLEL.used_as(when(IS_SIZED, first_of(SEQUENCE_PARALLEL.typed, when(TENSOR_PARALLEL > 1, "yes", "no"))))
