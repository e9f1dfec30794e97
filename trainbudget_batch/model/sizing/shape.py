"""What memory needs to know of a base model's shape, and the rules that compare it with typed figures."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Node, Type, absolute, first_of, given, larger, missing, smaller, when
from trainbudget_batch.model.fields import Step, Topic, differs
from trainbudget_batch.model.sizing.base_model import BASE_MODEL, from_model
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.workload import ACTIVE_PARAMETERS_B, ARCHITECTURE, HAS_MODEL, LAYERS, PARAMETERS_B

_FAR_APART = 0.3


def memory_step(name: str, label: str, formula: Node, meaning: str) -> Step:
    return Topic.MEMORY.step(name, meaning, formula, label=label)


def _of_model(name: str, label: str, formula: Node | None = None) -> Step:
    meaning = "The base model gives this."
    return Topic.MEMORY.step(name, meaning, from_model(name) if formula is None else formula, label=label, unit="")


_HAS_WHOLE_SHAPE = given(from_model("parameters_b") * from_model("ffn_size") * from_model("vocab_size"))
HEADS = _of_model("heads", "Attention heads", workload.for_models(when(_HAS_WHOLE_SHAPE, from_model("heads"))))
KV_HEADS = _of_model("kv_heads", "Key and value heads")
HEAD_SIZE = _of_model("head_size", "Head size")
VOCAB_SIZE = _of_model("vocab_size", "Vocabulary")
EXPERTS = _of_model("experts", "Routed experts")
ACTIVE_EXPERTS = _of_model("active_experts", "Active experts")
IS_GATED = _of_model("is_gated", "Gated feed-forward", from_model("gated", Type.TEXT).equals("yes"))
IS_TIED = _of_model("is_tied", "Tied embeddings", from_model("tied", Type.TEXT).equals("yes"))
DENSE_LAYERS = _of_model("dense_layers", "Layers without experts")
FFN_SIZE = _of_model("ffn_size", "Dense feed-forward size")
EXPERT_SIZE = _of_model("expert_size", "Size of an expert")
SHARED_EXPERT_SIZE = _of_model("shared_expert_size", "Size of the shared experts")
MODEL_PARAMETERS_B = _of_model("model_parameters_b", "Counted parameters", from_model("parameters_b"))
MODEL_ACTIVE_B = _of_model("model_active_b", "Counted active parameters", from_model("active_parameters_b"))
MODEL_HIDDEN_SIZE = _of_model("model_hidden_size", "Counted hidden size", from_model("hidden_size"))
EXPERT_LAYERS = _of_model("expert_layers", "Layers with experts", larger(0, first_of(LAYERS - DENSE_LAYERS, 0)))
_EXPERTS_WIDTH = ACTIVE_EXPERTS * EXPERT_SIZE + SHARED_EXPERT_SIZE
FFN_WIDTH = memory_step(
    "ffn_width",
    "Feed-forward width",
    (FFN_SIZE * (LAYERS - EXPERT_LAYERS) + first_of(_EXPERTS_WIDTH, 0) * EXPERT_LAYERS) / LAYERS,
    "A token passes through this width, in the mean of the layers.",
)

# Typed parameters scale every part of the base model by the same factor.
_SCALE = PARAMETERS_B / MODEL_PARAMETERS_B
_SKIPPED_B = MODEL_PARAMETERS_B - MODEL_ACTIVE_B
_EMBEDDING = _SCALE * VOCAB_SIZE * MODEL_HIDDEN_SIZE / workload.BILLION
_ROUTED = when(EXPERTS > ACTIVE_EXPERTS, _SCALE * _SKIPPED_B * EXPERTS / larger(1, EXPERTS - ACTIVE_EXPERTS), 0)
EMBEDDING_B = memory_step("embedding_b", "Embedding parameters", _EMBEDDING, "One embedding table has this many.")
EXPERTS_B = memory_step("experts_b", "Routed expert parameters", _ROUTED, "All routed experts together have these.")
_IN_LAYERS = larger(0, PARAMETERS_B - EXPERTS_B - EMBEDDING_B * when(IS_TIED, 1, 2))
LAYER_B = memory_step("layer_b", "Parameters of a layer", _IN_LAYERS / LAYERS, "One layer has these, besides experts.")


def _why_unknown(typed: str, tables: Tables) -> str:
    faults = tables["unread_configs"]
    if reason := next(iter(faults.filter(name=typed)["reason"]), None):
        return f" It {reason}"
    return offer_nearest(typed, tables["models"]["name"], "`trainbudget catalog models` lists the names.")


_IS_UNKNOWN = HAS_MODEL & given(BASE_MODEL) & missing(from_model("parameters_b"))
_HAS_SIZE = given(PARAMETERS_B.typed) | given(ACTIVE_PARAMETERS_B.typed)
RULES = (
    BASE_MODEL.note(
        HAS_MODEL & given(MODEL_PARAMETERS_B) & missing(HEADS) & given(workload.SEQUENCE_LENGTH),
        "Its row of models lacks heads, ffn_size or vocab_size, so memory leaves out activations.",
    ),
    BASE_MODEL.error(
        _IS_UNKNOWN & ~_HAS_SIZE,
        f"{BASE_MODEL} is not a model that can be counted. Give parameters_b, or describe it in the table models.",
        _why_unknown,
    ),
    BASE_MODEL.warning(
        _IS_UNKNOWN & _HAS_SIZE,
        f"{BASE_MODEL} gives no shape, so only the typed parameters count, and memory leaves out activations.",
        _why_unknown,
    ),
    *(
        field.warning(
            HAS_MODEL & (absolute(field.typed - known) > _FAR_APART * smaller(field.typed, known)),
            f"The typed {field.name} of {field.typed} is used, but {BASE_MODEL} has {known}. "
            "Check both, or leave one blank.",
        )
        for field, known in (
            (PARAMETERS_B, MODEL_PARAMETERS_B),
            (ACTIVE_PARAMETERS_B, first_of(MODEL_ACTIVE_B, MODEL_PARAMETERS_B)),
        )
    ),
    *(
        field.error(
            HAS_MODEL & differs(from_model(field.name), field.typed) & missing(PARAMETERS_B.typed),
            f"{BASE_MODEL} has {field.name} of {from_model(field.name)}, so its parameters are not those of a model "
            f"with {field.typed}. Give parameters_b too, or describe the model in the table models.",
        )
        for field in (LAYERS, workload.HIDDEN_SIZE)
    ),
    ARCHITECTURE.error(
        workload.IS_DENSE & ARCHITECTURE.typed.equals("dense") & given(MODEL_ACTIVE_B),
        f"{BASE_MODEL} is a mixture of experts with {MODEL_ACTIVE_B}B active parameters, not a dense model. "
        "Leave architecture blank.",
    ),
)
