"""The model state, which is a floor that needs no shape, and whether a run fits. Neither changes the time."""

from trainbudget_batch.formula.tree import ceil, first_of, fits_within, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Number, Result, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU, GPU_COUNT, GPU_MEMORY_GB, GPUS_PER_NODE, from_catalog
from trainbudget_batch.model.rules import differs, error, no_effect, note, warning
from trainbudget_batch.model.sizing import peak_memory
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.sizing.layout import COPIES, GPUS_SHARING_WEIGHTS, LACKS_LAYOUT
from trainbudget_batch.model.sizing.layout_inputs import (
    CONTEXT_PARALLEL,
    IS_AUTO_LAYOUT,
    OPTIMIZER_BYTES,
    PIPELINE_PARALLEL,
    TENSOR_PARALLEL,
    ZERO_STAGE,
)
from trainbudget_batch.model.work.adapters import FROZEN_GB, TRAINED_PARAMETERS_B
from trainbudget_batch.model.work.methods import HAS_OPTIMIZER, METHOD_NAME, WITH_OPTIMIZER
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_MOE, PARAMETERS_B, for_models

NETWORK_GB_PER_S = Number(
    "network_gb_per_s",
    label="Network",
    topic=Topic.MEMORY,
    meaning="One GPU's bandwidth in one direction, in gigabytes. For a run within one node, that of NVLink if blank.",
    low=JUST_ABOVE_ZERO,
    high=100_000,
    quantity=units.BANDWIDTH,
    naming="{} GB/s",
    headers="network bandwidth",
)
_ANY_INPUT = (
    OPTIMIZER_BYTES,
    GPU_MEMORY_GB,
    TENSOR_PARALLEL,
    PIPELINE_PARALLEL,
    ZERO_STAGE,
    NETWORK_GB_PER_S,
    CONTEXT_PARALLEL,
    BASE_MODEL,
)

NETWORK_GB_PER_S.used_as(
    for_models(first_of(NETWORK_GB_PER_S.typed, when(GPU_COUNT <= GPUS_PER_NODE, from_catalog("nvlink_gb_per_s"))))
)

MODEL_STATE_GB = Result(
    "model_state_gb",
    label="Model state",
    topic=Topic.MEMORY,
    formula=(4 + OPTIMIZER_BYTES) * TRAINED_PARAMETERS_B + FROZEN_GB,
    meaning="Weights, gradients, optimizer and any frozen weights, of all experts. It leaves out activations.",
    unit="GB",
    shown_with=_ANY_INPUT,
)
MIN_GPUS_FOR_MEMORY = Result(
    "min_gpus_for_memory",
    label="GPUs to hold the state",
    topic=Topic.MEMORY,
    formula=larger(1, ceil(MODEL_STATE_GB / GPU_MEMORY_GB)),
    meaning="With the state shared out perfectly, and no room for activations.",
    display=Display.WHOLE,
    shown_with=_ANY_INPUT,
)
_HAS_COPIES = (given(ZERO_STAGE) | given(NETWORK_GB_PER_S)) & ~LACKS_LAYOUT
DATA_PARALLEL = Result(
    "data_parallel",
    label="Data parallel",
    topic=Topic.MEMORY,
    formula=when(_HAS_COPIES, COPIES),
    meaning="Copies of the model.",
    display=Display.WHOLE,
    shown_with=_ANY_INPUT,
)

# GPUs that split a sequence hold the same weights, so they share out the state as copies do.
_K, _COPIES = OPTIMIZER_BYTES, DATA_PARALLEL * first_of(CONTEXT_PARALLEL, 1)
_BYTES_PER_PARAMETER = first_of(
    when(ZERO_STAGE.equals(0), 4 + _K),
    when(ZERO_STAGE.equals(1), 4 + _K / _COPIES),
    when(ZERO_STAGE.equals(2), 2 + (2 + _K) / _COPIES),
    when(ZERO_STAGE.equals(3), (4 + _K) / _COPIES),
)
STATE_GB_PER_GPU = Result(
    "state_gb_per_gpu",
    label="State per GPU",
    topic=Topic.MEMORY,
    formula=first_of(
        peak_memory.WEIGHTS_GB + peak_memory.GRADIENTS_GB + peak_memory.OPTIMIZER_GB,
        TRAINED_PARAMETERS_B / GPUS_SHARING_WEIGHTS * _BYTES_PER_PARAMETER
        + when(FROZEN_GB > 0, FROZEN_GB / GPUS_SHARING_WEIGHTS / when(ZERO_STAGE.equals(3), _COPIES, 1), 0),
    ),
    meaning="Under this layout and ZeRO stage, without activations.",
    unit="GB",
)
GRADIENT_SYNC_SECONDS = Result(
    "gradient_sync_seconds",
    label="Gradient sync",
    topic=Topic.MEMORY,
    formula=2 * (_COPIES - 1) / _COPIES * 2 * TRAINED_PARAMETERS_B / GPUS_SHARING_WEIGHTS / NETWORK_GB_PER_S,
    meaning="A ring all-reduce of 2-byte gradients. The MFU already covers it.",
    unit="s",
    shown_with=_ANY_INPUT,
)

_PEAK_FITS = fits_within(peak_memory.PEAK_MEMORY_GB, peak_memory.USABLE_MEMORY_GB)
_TOO_FEW_GPUS = missing(_PEAK_FITS) & (GPU_COUNT < MIN_GPUS_FOR_MEMORY)
_SHARE_TOO_LARGE = missing(_PEAK_FITS) & fits_within(STATE_GB_PER_GPU, GPU_MEMORY_GB).equals(False)
_STATE_DECIDES = given(MIN_GPUS_FOR_MEMORY) & (given(GPU_COUNT) | given(STATE_GB_PER_GPU))
FITS_IN_MEMORY = Result(
    "fits_in_memory",
    label="Fits in memory",
    topic=Topic.MEMORY,
    formula=first_of(
        _PEAK_FITS, when(_TOO_FEW_GPUS | (_STATE_DECIDES & ~LACKS_LAYOUT), ~(_TOO_FEW_GPUS | _SHARE_TOO_LARGE))
    ),
    meaning="Whether the peak memory does, or without one, the model state. "
    "An option that does not is never put forward as best.",
    shown_with=_ANY_INPUT,
)

_STATE_SHARE = first_of(STATE_GB_PER_GPU, MODEL_STATE_GB / GPU_COUNT) / GPU_MEMORY_GB
DEFAULT_ONLY_FOR = ((OPTIMIZER_BYTES, WITH_OPTIMIZER),)
RULES = (
    error(
        OPTIMIZER_BYTES,
        HAS_MODEL & ~HAS_OPTIMIZER & (OPTIMIZER_BYTES.typed > 0),
        "{} trains nothing, so it has no optimizer. Take optimizer_bytes out, or change the method.",
        METHOD_NAME,
    ),
    warning(
        GPU_COUNT,
        FITS_IN_MEMORY & (_STATE_SHARE > 0.85),
        "The model state takes {} % of each GPU's memory, and activations come on top, so it may not fit. "
        "Use more GPUs.",
        100 * _STATE_SHARE,
    ),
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
    warning(
        GPU_COUNT,
        ~IS_AUTO_LAYOUT & _PEAK_FITS.equals(False),
        "The peak of {} GB on a GPU, {} of them activations, is over the {} GB that {} has free. "
        "Split the model further, recompute more, or try layout: auto.",
        peak_memory.PEAK_MEMORY_GB,
        peak_memory.ACTIVATION_GB,
        peak_memory.USABLE_MEMORY_GB,
        GPU,
    ),
    note(
        GPU_MEMORY_GB,
        differs(from_catalog("memory_gb"), GPU_MEMORY_GB),
        "The typed gpu_memory_gb is used, though the catalog gives this GPU another size.",
    ),
    *(no_effect(field, HAS_MODEL & COUNT.is_absent, GPU_COUNT.name) for field in (ZERO_STAGE, NETWORK_GB_PER_S)),
    *(
        no_effect(field, IS_MOE & missing(PARAMETERS_B), "the total parameters_b")
        for field in (ZERO_STAGE, NETWORK_GB_PER_S)
    ),
)
