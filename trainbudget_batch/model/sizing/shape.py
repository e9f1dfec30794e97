"""What memory needs to know of a base model's shape, and the rules that compare it with typed figures."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Node, Type, absolute, first_of, given, larger, missing, smaller, when
from trainbudget_batch.model.fields import Step, Topic
from trainbudget_batch.model.rules import Rule, differs, error, note, warning
from trainbudget_batch.model.sizing.base_model import BASE_MODEL, from_model
from trainbudget_batch.model.work.workload import (
    ACTIVE_PARAMETERS_B,
    ARCHITECTURE,
    BILLION,
    HAS_MODEL,
    HIDDEN_SIZE,
    IS_DENSE,
    LAYERS,
    PARAMETERS_B,
    SEQUENCE_LENGTH,
    for_models,
)

_FAR_APART = 0.3


def memory_step(name: str, label: str, formula: Node, meaning: str = "Of the base model.", unit: str = "") -> Step:
    return Step(name, label=label, topic=Topic.MEMORY, formula=formula, meaning=meaning, unit=unit)


_HAS_WHOLE_SHAPE = given(from_model("parameters_b") * from_model("ffn_size") * from_model("vocab_size"))
HEADS = memory_step("heads", "Attention heads", for_models(when(_HAS_WHOLE_SHAPE, from_model("heads"))))
KV_HEADS = memory_step("kv_heads", "Key and value heads", from_model("kv_heads"))
HEAD_SIZE = memory_step("head_size", "Head size", from_model("head_size"))
VOCAB_SIZE = memory_step("vocab_size", "Vocabulary", from_model("vocab_size"))
EXPERTS = memory_step("experts", "Routed experts", from_model("experts"))
ACTIVE_EXPERTS = memory_step("active_experts", "Active experts", from_model("active_experts"))
IS_GATED = memory_step("is_gated", "Gated feed-forward", from_model("gated", Type.TEXT).equals("yes"))
IS_TIED = memory_step("is_tied", "Tied embeddings", from_model("tied", Type.TEXT).equals("yes"))
DENSE_LAYERS = memory_step("dense_layers", "Layers without experts", from_model("dense_layers"))
FFN_SIZE = memory_step("ffn_size", "Dense feed-forward size", from_model("ffn_size"))
EXPERT_SIZE = memory_step("expert_size", "Size of an expert", from_model("expert_size"))
SHARED_EXPERT_SIZE = memory_step("shared_expert_size", "Size of the shared experts", from_model("shared_expert_size"))
MODEL_PARAMETERS_B = memory_step("model_parameters_b", "Counted parameters", from_model("parameters_b"))
MODEL_ACTIVE_B = memory_step("model_active_b", "Counted active parameters", from_model("active_parameters_b"))
MODEL_HIDDEN_SIZE = memory_step("model_hidden_size", "Counted hidden size", from_model("hidden_size"))
EXPERT_LAYERS = memory_step("expert_layers", "Layers with experts", larger(0, first_of(LAYERS - DENSE_LAYERS, 0)))
_EXPERTS_WIDTH = ACTIVE_EXPERTS * EXPERT_SIZE + SHARED_EXPERT_SIZE
FFN_WIDTH = memory_step(
    "ffn_width",
    "Feed-forward width",
    (FFN_SIZE * (LAYERS - EXPERT_LAYERS) + first_of(_EXPERTS_WIDTH, 0) * EXPERT_LAYERS) / LAYERS,
    "What a token passes through, in the mean of the layers.",
)

# Typed parameters scale every part of the base model by the same factor.
_SCALE = PARAMETERS_B / MODEL_PARAMETERS_B
_SKIPPED_B = MODEL_PARAMETERS_B - MODEL_ACTIVE_B
EMBEDDING_B = memory_step(
    "embedding_b", "Embedding parameters", _SCALE * VOCAB_SIZE * MODEL_HIDDEN_SIZE / BILLION, unit="B"
)
EXPERTS_B = memory_step(
    "experts_b",
    "Routed expert parameters",
    when(EXPERTS > ACTIVE_EXPERTS, _SCALE * _SKIPPED_B * EXPERTS / larger(1, EXPERTS - ACTIVE_EXPERTS), 0),
    unit="B",
)
LAYER_B = memory_step(
    "layer_b",
    "Parameters of a layer",
    larger(0, PARAMETERS_B - EXPERTS_B - EMBEDDING_B * when(IS_TIED, 1, 2)) / LAYERS,
    "Without its routed experts.",
    unit="B",
)


def _why_unknown(typed: str, tables: Tables) -> str:
    faults = tables["unread_configs"]
    if reason := next(iter(faults.filter(name=typed)["reason"]), None):
        return f" It {reason}"
    return offer_nearest(typed, tables["models"]["name"], "`trainbudget catalog models` lists the names.")


_IS_UNKNOWN = HAS_MODEL & given(BASE_MODEL) & missing(from_model("parameters_b"))
_HAS_SIZE = given(PARAMETERS_B.typed) | given(ACTIVE_PARAMETERS_B.typed)
RULES = (
    note(
        BASE_MODEL,
        HAS_MODEL & given(MODEL_PARAMETERS_B) & missing(HEADS) & given(SEQUENCE_LENGTH),
        "Its row of models lacks heads, ffn_size or vocab_size, so memory leaves out activations.",
    ),
    Rule(
        BASE_MODEL,
        "error",
        _IS_UNKNOWN & ~_HAS_SIZE,
        "{} is not a model that can be counted. Give parameters_b, or describe it in the table models.",
        (BASE_MODEL,),
        _why_unknown,
    ),
    Rule(
        BASE_MODEL,
        "warning",
        _IS_UNKNOWN & _HAS_SIZE,
        "{} gives no shape, so only the typed parameters count, and memory leaves out activations.",
        (BASE_MODEL,),
        _why_unknown,
    ),
    *(
        warning(
            field,
            HAS_MODEL & (absolute(field.typed - known) > _FAR_APART * smaller(field.typed, known)),
            f"The typed {field.name} of {{}} is used, but {{}} has {{}}. Check both, or leave one blank.",
            field.typed,
            BASE_MODEL,
            known,
        )
        for field, known in (
            (PARAMETERS_B, MODEL_PARAMETERS_B),
            (ACTIVE_PARAMETERS_B, first_of(MODEL_ACTIVE_B, MODEL_PARAMETERS_B)),
        )
    ),
    *(
        error(
            field,
            HAS_MODEL & differs(from_model(field.name), field.typed) & missing(PARAMETERS_B.typed),
            f"{{}} has {field.name} of {{}}, so its parameters are not those of a model with {{}}. "
            "Give parameters_b too, or describe the model in the table models.",
            BASE_MODEL,
            from_model(field.name),
            field.typed,
        )
        for field in (LAYERS, HIDDEN_SIZE)
    ),
    error(
        ARCHITECTURE,
        IS_DENSE & ARCHITECTURE.typed.equals("dense") & given(MODEL_ACTIVE_B),
        "{} is a mixture of experts with {}B active parameters, not a dense model. Leave architecture blank.",
        BASE_MODEL,
        MODEL_ACTIVE_B,
    ),
)
