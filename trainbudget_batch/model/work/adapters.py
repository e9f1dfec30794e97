"""How much of a model is trained: all of it, an adapter, or nothing."""

from trainbudget_batch.formula.tree import first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Step, Topic
from trainbudget_batch.model.rules import Assumption, differs, error
from trainbudget_batch.model.work.methods import (
    FROZEN_BYTES,
    HAS_ADAPTER,
    HAS_OPTIMIZER,
    METHOD,
    METHOD_NAME,
    WITH_ADAPTER,
)
from trainbudget_batch.model.work.workload import HAS_MODEL, PARAMETERS_B, for_models

ASSUMED_TRAINABLE_PERCENT = 1

TRAINABLE_PARAMETERS_B = Number(
    "trainable_parameters_b",
    label="Trainable parameters",
    topic=Topic.WORKLOAD,
    meaning="The adapter of lora or qlora. It changes the memory, not the FLOPs. 1 % of the parameters is assumed.",
    low=1e-6,
    high=100_000,
    quantity=units.BILLIONS,
    naming="{}B trainable",
    headers="adapter parameters|lora parameters",
)
_TYPED = TRAINABLE_PARAMETERS_B.typed
TRAINABLE_PARAMETERS_B.used_as(
    for_models(when(HAS_ADAPTER, first_of(_TYPED, PARAMETERS_B * ASSUMED_TRAINABLE_PERCENT / 100)))
)
TRAINED_PARAMETERS_B = Step(
    "trained_parameters_b",
    label="Parameters with gradients",
    topic=Topic.MEMORY,
    formula=when(HAS_ADAPTER, TRAINABLE_PARAMETERS_B, when(HAS_OPTIMIZER, PARAMETERS_B, 0)),
    meaning="Only these have gradients and optimizer state.",
    display=Display.EXACT,
    unit="B",
)
FROZEN_GB = when(FROZEN_BYTES > 0, FROZEN_BYTES * PARAMETERS_B, 0)

CAUSES = ((METHOD, TRAINABLE_PARAMETERS_B),)
DEFAULT_ONLY_FOR = ((TRAINABLE_PARAMETERS_B, WITH_ADAPTER),)
ASSUMPTIONS = (
    Assumption(
        TRAINABLE_PARAMETERS_B,
        f"{ASSUMED_TRAINABLE_PERCENT} % of the parameters",
        given(TRAINABLE_PARAMETERS_B) & missing(_TYPED),
    ),
)
RULES = (
    error(
        TRAINABLE_PARAMETERS_B,
        HAS_MODEL & ~HAS_ADAPTER & differs(TRAINED_PARAMETERS_B, _TYPED),
        "trainable_parameters_b is the size of an adapter, and {} trains none. "
        "Write lora or qlora as the method, or take it out.",
        METHOD_NAME,
    ),
    error(
        TRAINABLE_PARAMETERS_B,
        HAS_ADAPTER & (_TYPED > PARAMETERS_B),
        "The adapter ({}B) is larger than the model ({}B). For millions, write the unit, as in 40M.",
        _TYPED,
        PARAMETERS_B,
    ),
)
