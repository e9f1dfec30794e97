"""How much of a model is trained: all of it, an adapter, or nothing."""

from trainbudget_batch.formula.tree import first_of, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic, differs
from trainbudget_batch.model.work import methods
from trainbudget_batch.model.work.methods import FROZEN_BYTES, HAS_ADAPTER
from trainbudget_batch.model.work.workload import HAS_MODEL, PARAMETERS_B, for_models

ASSUMED_TRAINABLE_PERCENT = 1

TRAINABLE_PARAMETERS_B = Topic.WORKLOAD.number(
    "trainable_parameters_b",
    "The adapter of lora or qlora has this many parameters; 1 % of the model's is assumed. "
    "It changes the memory, and not the FLOPs.",
    low=1e-6,
    assumed=f"{ASSUMED_TRAINABLE_PERCENT} % of the parameters",
    naming="{}B trainable",
    aliases="adapter parameters|lora parameters",
)
_TYPED = TRAINABLE_PARAMETERS_B.typed
TRAINABLE_PARAMETERS_B.used_as(
    for_models(when(HAS_ADAPTER, first_of(_TYPED, PARAMETERS_B * ASSUMED_TRAINABLE_PERCENT / 100)))
)
TRAINED_PARAMETERS_B = Topic.MEMORY.step(
    "trained_parameters_b",
    "Only these parameters have gradients and optimizer state.",
    when(HAS_ADAPTER, TRAINABLE_PARAMETERS_B, when(methods.HAS_OPTIMIZER, PARAMETERS_B, 0)),
    label="Parameters with gradients",
    display=Display.EXACT,
)
FROZEN_GB = when(FROZEN_BYTES > 0, FROZEN_BYTES * PARAMETERS_B, 0)

CAUSES = ((methods.METHOD, TRAINABLE_PARAMETERS_B),)
DEFAULT_ONLY_FOR = ((TRAINABLE_PARAMETERS_B, methods.WITH_ADAPTER),)
RULES = (
    TRAINABLE_PARAMETERS_B.error(
        HAS_MODEL & ~HAS_ADAPTER & differs(TRAINED_PARAMETERS_B, _TYPED),
        f"trainable_parameters_b is the size of an adapter, and {methods.METHOD_NAME} trains none. "
        "Write lora or qlora as the method, or take it out.",
    ),
    TRAINABLE_PARAMETERS_B.error(
        HAS_ADAPTER & (_TYPED > PARAMETERS_B),
        f"The adapter ({_TYPED}B) is larger than the model ({PARAMETERS_B}B). For millions, write the unit, as in 40M.",
    ),
)
