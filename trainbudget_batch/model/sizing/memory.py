"""The model state, which is a floor that needs no shape, and whether a run fits. Neither changes the time."""

from trainbudget_batch.formula.tree import ceil, first_of, fits_within, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU, GPU_COUNT, GPU_MEMORY_GB, GPUS_PER_NODE, from_catalog
from trainbudget_batch.model.sizing import layout, peak_memory
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.sizing.layout import GPUS_SHARING_WEIGHTS, OPTIMIZER_BYTES, ZERO_STAGE
from trainbudget_batch.model.sizing.peak_memory import ACTIVATION_GB, PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.model.work.adapters import FROZEN_GB, TRAINED_PARAMETERS_B
from trainbudget_batch.model.work.methods import HAS_OPTIMIZER, METHOD_NAME, WITH_OPTIMIZER
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_MOE, PARAMETERS_B, for_models

NETWORK_GB_PER_S = Topic.MEMORY.number(
    "network_gb_per_s",
    "One GPU can send this many gigabytes a second. If blank, a run within one node has NVLink's bandwidth.",
    label="Network",
    quantity=units.BANDWIDTH,
    naming="{} GB/s",
    aliases="network bandwidth",
)
NETWORK_GB_PER_S.used_as(
    for_models(first_of(NETWORK_GB_PER_S.typed, when(GPU_COUNT <= GPUS_PER_NODE, from_catalog("nvlink_gb_per_s"))))
)

_SPLITS = (layout.TENSOR_PARALLEL, layout.PIPELINE_PARALLEL, layout.CONTEXT_PARALLEL)
_ANY_INPUT = (*_SPLITS, ZERO_STAGE, OPTIMIZER_BYTES, GPU_MEMORY_GB, NETWORK_GB_PER_S, BASE_MODEL)
MODEL_STATE_GB = Topic.MEMORY.result(
    "model_state_gb",
    "Weights, gradients, optimizer and any frozen weights take this much, for all experts. Activations come on top.",
    (4 + OPTIMIZER_BYTES) * TRAINED_PARAMETERS_B + FROZEN_GB,
    shown_with=_ANY_INPUT,
)
MIN_GPUS_FOR_MEMORY = Topic.MEMORY.result(
    "min_gpus_for_memory",
    "This many GPUs hold the model state if it is shared out perfectly, with no room for activations.",
    larger(1, ceil(MODEL_STATE_GB / GPU_MEMORY_GB)),
    label="GPUs to hold the state",
    shown_with=_ANY_INPUT,
)
_HAS_COPIES = (given(ZERO_STAGE) | given(NETWORK_GB_PER_S)) & ~layout.LACKS_LAYOUT
DATA_PARALLEL = Topic.MEMORY.result(
    "data_parallel",
    "The GPUs hold this many copies of the model.",
    when(_HAS_COPIES, layout.COPIES),
    display=Display.WHOLE,
    shown_with=_ANY_INPUT,
)

# GPUs that split a sequence hold the same weights, so they share out the state as copies do.
_K, _COPIES = OPTIMIZER_BYTES, DATA_PARALLEL * first_of(layout.CONTEXT_PARALLEL, 1)
_BYTES_PER_PARAMETER = first_of(
    when(ZERO_STAGE.equals(0), 4 + _K),
    when(ZERO_STAGE.equals(1), 4 + _K / _COPIES),
    when(ZERO_STAGE.equals(2), 2 + (2 + _K) / _COPIES),
    when(ZERO_STAGE.equals(3), (4 + _K) / _COPIES),
)
STATE_GB_PER_GPU = Topic.MEMORY.result(
    "state_gb_per_gpu",
    "One GPU holds this much state under the layout and ZeRO stage. Activations come on top.",
    first_of(
        peak_memory.WEIGHTS_GB + peak_memory.GRADIENTS_GB + peak_memory.OPTIMIZER_GB,
        TRAINED_PARAMETERS_B / GPUS_SHARING_WEIGHTS * _BYTES_PER_PARAMETER
        + when(FROZEN_GB > 0, FROZEN_GB / GPUS_SHARING_WEIGHTS / when(ZERO_STAGE.equals(3), _COPIES, 1), 0),
    ),
    label="State per GPU",
    unit="GB",
)
GRADIENT_SYNC_SECONDS = Topic.MEMORY.result(
    "gradient_sync_seconds",
    "A ring all-reduce of 2-byte gradients takes this long. The MFU already covers it.",
    2 * (_COPIES - 1) / _COPIES * 2 * TRAINED_PARAMETERS_B / GPUS_SHARING_WEIGHTS / NETWORK_GB_PER_S,
    shown_with=_ANY_INPUT,
)

_PEAK_FITS = fits_within(PEAK_MEMORY_GB, USABLE_MEMORY_GB)
_TOO_FEW_GPUS = missing(_PEAK_FITS) & (GPU_COUNT < MIN_GPUS_FOR_MEMORY)
_SHARE_TOO_LARGE = missing(_PEAK_FITS) & fits_within(STATE_GB_PER_GPU, GPU_MEMORY_GB).equals(False)
_STATE_DECIDES = given(MIN_GPUS_FOR_MEMORY) & (given(GPU_COUNT) | given(STATE_GB_PER_GPU))
FITS_IN_MEMORY = Topic.MEMORY.result(
    "fits_in_memory",
    "This says whether the peak memory fits, or else the model state. "
    "An option that does not fit is never put forward as best.",
    first_of(
        _PEAK_FITS, when(_TOO_FEW_GPUS | (_STATE_DECIDES & ~layout.LACKS_LAYOUT), ~(_TOO_FEW_GPUS | _SHARE_TOO_LARGE))
    ),
    shown_with=_ANY_INPUT,
)

_STATE_SHARE = first_of(STATE_GB_PER_GPU, MODEL_STATE_GB / GPU_COUNT) / GPU_MEMORY_GB
DEFAULT_ONLY_FOR = ((OPTIMIZER_BYTES, WITH_OPTIMIZER),)
_OF_COPIES = (ZERO_STAGE, NETWORK_GB_PER_S)
RULES = (
    OPTIMIZER_BYTES.error(
        HAS_MODEL & ~HAS_OPTIMIZER & (OPTIMIZER_BYTES.typed > 0),
        f"{METHOD_NAME} trains nothing, so it has no optimizer. Take optimizer_bytes out, or change the method.",
    ),
    GPU_COUNT.warning(
        FITS_IN_MEMORY & (_STATE_SHARE > 0.85),
        f"The model state takes {100 * _STATE_SHARE} % of each GPU's memory, and activations come on top, so it may "
        "not fit. Use more GPUs.",
    ),
    GPU_COUNT.warning(
        _TOO_FEW_GPUS,
        f"The model state of {MODEL_STATE_GB} GB does not fit in the memory of {GPU_COUNT} × {GPU}. "
        f"It needs at least {MIN_GPUS_FOR_MEMORY} GPUs, before activations.",
    ),
    ZERO_STAGE.warning(
        _SHARE_TOO_LARGE & ~_TOO_FEW_GPUS,
        f"At ZeRO stage {ZERO_STAGE}, each GPU holds {STATE_GB_PER_GPU} GB of state, over its {GPU_MEMORY_GB} GB of "
        "memory. Raise the stage or split the model.",
    ),
    GPU_COUNT.warning(
        ~layout.IS_AUTO_LAYOUT & _PEAK_FITS.equals(False),
        f"The peak of {PEAK_MEMORY_GB} GB on a GPU, {ACTIVATION_GB} of them activations, is over the "
        f"{USABLE_MEMORY_GB} GB that {GPU} has free. Split the model further, recompute more, or try layout: auto.",
    ),
    *(field.has_no_effect(HAS_MODEL & COUNT.is_absent, without=GPU_COUNT.name) for field in _OF_COPIES),
    *(field.has_no_effect(IS_MOE & missing(PARAMETERS_B), without="the total parameters_b") for field in _OF_COPIES),
)
