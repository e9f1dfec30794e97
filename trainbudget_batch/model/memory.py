"""The memory floor and the parallel layout. They leave out activations, and never change the time."""

from trainbudget_batch.formula.tree import absolute, ceil, first_of, fits_within, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Number, Result, Topic
from trainbudget_batch.model.hardware import GPU, GPU_COUNT, GPUS_PER_NODE, from_catalog
from trainbudget_batch.model.rules import differs, error, no_effect, warning
from trainbudget_batch.model.workload import HAS_MODEL, IS_MOE, PARAMETERS_B, for_models

OPTIMIZER_BYTES = Number(
    "optimizer_bytes",
    "Optimizer bytes",
    Topic.MEMORY,
    "For each parameter, beside 4 for weights and gradients. 12 if blank, for Adam in fp32.",
    0,
    64,
    naming="{} optimizer bytes",
)
GPU_MEMORY_GB = Number(
    "gpu_memory_gb",
    "GPU memory",
    Topic.MEMORY,
    "Type it only for an accelerator outside the catalog.",
    0.001,
    100_000,
    quantity=units.GIGABYTES,
    naming="{} GB",
    headers="memory per gpu|vram|hbm",
)
TENSOR_PARALLEL = Number(
    "tensor_parallel",
    "Tensor parallel",
    Topic.MEMORY,
    "GPUs that split each layer.",
    1,
    10_000,
    display=Display.WHOLE,
    naming="TP {}",
    headers="tp|tensor parallel size|tensor parallelism",
)
PIPELINE_PARALLEL = Number(
    "pipeline_parallel",
    "Pipeline parallel",
    Topic.MEMORY,
    "Stages that the layers are split into.",
    1,
    10_000,
    display=Display.WHOLE,
    naming="PP {}",
    headers="pp|pipeline parallel size|pipeline parallelism",
)
ZERO_STAGE = Number(
    "zero_stage",
    "ZeRO stage",
    Topic.MEMORY,
    "What the data-parallel copies share out: 1 the optimizer, 2 the gradients too, 3 the weights too. "
    "1 if blank, once a layout is given.",
    0,
    3,
    display=Display.WHOLE,
    naming="ZeRO {}",
    headers="zero",
)
NETWORK_GB_PER_S = Number(
    "network_gb_per_s",
    "Network",
    Topic.MEMORY,
    "One GPU's bandwidth in one direction, in gigabytes. For a run within one node, that of NVLink if blank.",
    JUST_ABOVE_ZERO,
    100_000,
    quantity=units.BANDWIDTH,
    naming="{} GB/s",
    headers="network bandwidth",
)
_ANY_INPUT = (OPTIMIZER_BYTES, GPU_MEMORY_GB, TENSOR_PARALLEL, PIPELINE_PARALLEL, ZERO_STAGE, NETWORK_GB_PER_S)

_CATALOG_MEMORY = from_catalog("memory_gb")
_SPLITS_MODEL = given(TENSOR_PARALLEL) | given(PIPELINE_PARALLEL)
TENSOR_PARALLEL.used_as(for_models(TENSOR_PARALLEL.typed))
PIPELINE_PARALLEL.used_as(for_models(PIPELINE_PARALLEL.typed))
OPTIMIZER_BYTES.used_as(for_models(first_of(OPTIMIZER_BYTES.typed, 12)))
GPU_MEMORY_GB.used_as(first_of(_CATALOG_MEMORY, GPU_MEMORY_GB.typed))
ZERO_STAGE.used_as(for_models(first_of(ZERO_STAGE.typed, when(_SPLITS_MODEL, 1))))
NETWORK_GB_PER_S.used_as(
    for_models(first_of(NETWORK_GB_PER_S.typed, when(GPU_COUNT <= GPUS_PER_NODE, from_catalog("nvlink_gb_per_s"))))
)
GPUS_PER_COPY = first_of(TENSOR_PARALLEL, 1) * first_of(PIPELINE_PARALLEL, 1)

MODEL_STATE_GB = Result(
    "model_state_gb",
    "Model state",
    Topic.MEMORY,
    (4 + OPTIMIZER_BYTES) * PARAMETERS_B,
    "Weights, gradients and optimizer, of all experts. A floor that leaves out activations.",
    unit="GB",
    shown_with=_ANY_INPUT,
)
MIN_GPUS_FOR_MEMORY = Result(
    "min_gpus_for_memory",
    "GPUs to hold the state",
    Topic.MEMORY,
    larger(1, ceil(MODEL_STATE_GB / GPU_MEMORY_GB)),
    "With the state shared out perfectly, and no room for activations.",
    display=Display.WHOLE,
    shown_with=_ANY_INPUT,
)
DATA_PARALLEL = Result(
    "data_parallel",
    "Data parallel",
    Topic.MEMORY,
    when(given(ZERO_STAGE) | given(NETWORK_GB_PER_S), GPU_COUNT / GPUS_PER_COPY),
    "Copies of the model.",
    display=Display.WHOLE,
    shown_with=_ANY_INPUT,
)

_K, _COPIES = OPTIMIZER_BYTES, DATA_PARALLEL
_BYTES_PER_PARAMETER = first_of(
    when(ZERO_STAGE.equals(0), 4 + _K),
    when(ZERO_STAGE.equals(1), 4 + _K / _COPIES),
    when(ZERO_STAGE.equals(2), 2 + (2 + _K) / _COPIES),
    when(ZERO_STAGE.equals(3), (4 + _K) / _COPIES),
)
STATE_GB_PER_GPU = Result(
    "state_gb_per_gpu",
    "State per GPU",
    Topic.MEMORY,
    PARAMETERS_B / GPUS_PER_COPY * _BYTES_PER_PARAMETER,
    "Under this layout and ZeRO stage, without activations.",
    unit="GB",
)
GRADIENT_SYNC_SECONDS = Result(
    "gradient_sync_seconds",
    "Gradient sync",
    Topic.MEMORY,
    2 * (_COPIES - 1) / _COPIES * 2 * PARAMETERS_B / GPUS_PER_COPY / NETWORK_GB_PER_S,
    "A ring all-reduce of 2-byte gradients. The MFU already covers it.",
    unit="s",
    shown_with=_ANY_INPUT,
)

_TOO_FEW_GPUS = GPU_COUNT < MIN_GPUS_FOR_MEMORY
_SHARE_TOO_LARGE = given(STATE_GB_PER_GPU) & given(GPU_MEMORY_GB) & ~fits_within(STATE_GB_PER_GPU, GPU_MEMORY_GB)
FITS_IN_MEMORY = Result(
    "fits_in_memory",
    "Fits in memory",
    Topic.MEMORY,
    when(
        given(MIN_GPUS_FOR_MEMORY) & (given(GPU_COUNT) | given(STATE_GB_PER_GPU)), ~(_TOO_FEW_GPUS | _SHARE_TOO_LARGE)
    ),
    "Whether the model state does. An option that does not is never put forward as best.",
    shown_with=_ANY_INPUT,
)

_COPIES_THAT_FIT = GPU_COUNT / GPUS_PER_COPY
RULES = (
    warning(
        GPU_COUNT,
        _TOO_FEW_GPUS,
        "The model state of {} GB does not fit in the memory of {} × {}. It needs at least {} GPUs, "
        "before activations.",
        MODEL_STATE_GB,
        GPU_COUNT,
        GPU,
        MIN_GPUS_FOR_MEMORY,
    ),
    warning(
        ZERO_STAGE,
        _SHARE_TOO_LARGE & ~_TOO_FEW_GPUS,
        "At ZeRO stage {}, each GPU holds {} GB of state, over its {} GB of memory. "
        "Raise the stage or split the model.",
        ZERO_STAGE,
        STATE_GB_PER_GPU,
        GPU_MEMORY_GB,
    ),
    error(
        GPU_COUNT,
        _SPLITS_MODEL & (absolute(ceil(_COPIES_THAT_FIT) - _COPIES_THAT_FIT) > 1e-9),
        "{} GPUs do not divide into copies of {} (tensor × pipeline parallel). Use a multiple, such as {}.",
        GPU_COUNT,
        GPUS_PER_COPY,
        ceil(_COPIES_THAT_FIT) * GPUS_PER_COPY,
    ),
    warning(
        TENSOR_PARALLEL,
        TENSOR_PARALLEL > GPUS_PER_NODE,
        "Tensor parallel {} reaches past one node of {} GPUs, which is slow. Check that the MFU allows for it.",
        TENSOR_PARALLEL,
        GPUS_PER_NODE,
    ),
    warning(
        GPU_MEMORY_GB,
        differs(_CATALOG_MEMORY, GPU_MEMORY_GB.typed),
        "The catalog's {} GB for {} counts, not the typed {}. To change it, add a row to the file's accelerators.",
        _CATALOG_MEMORY,
        GPU,
        GPU_MEMORY_GB.typed,
    ),
    *(no_effect(field, HAS_MODEL & GPU_COUNT.absent, GPU_COUNT.name) for field in (ZERO_STAGE, NETWORK_GB_PER_S)),
    *(
        no_effect(field, IS_MOE & missing(PARAMETERS_B), "the total parameters_b")
        for field in (ZERO_STAGE, NETWORK_GB_PER_S)
    ),
)
