"""The model that a scenario names, and the columns of the table that describes it."""

from trainbudget_batch.formula.tree import Lookup, Node, Type
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Number, Text, Topic

YES_OR_NO = {"yes": "true|on|y|1|enabled", "no": "false|off|n|0|disabled"}

BASE_MODEL = Text(
    "base_model",
    label="Base model",
    topic=Topic.WORKLOAD,
    meaning="A name from `catalog models`, a row of the file's models, or the path of a Hugging Face config.json. "
    "It gives the parameters and the shape; typed figures win.",
    headers="model config|hf model|hugging face model|pretrained model",
    names_from="models",
)


def from_model(column: str, type: Type = Type.NUMBER) -> Node:
    return Lookup("models", column, {"name": BASE_MODEL}, type)


def _count(name: str, label: str, meaning: str, headers: str, low: int = 1) -> Number:
    return Number(
        name,
        label=label,
        topic=Topic.WORKLOAD,
        meaning=meaning,
        low=low,
        high=10_000_000,
        display=Display.WHOLE,
        headers=headers,
    )


def _parameters(name: str, label: str) -> Number:
    meaning = "If blank, it is counted from the shape. That, and a peak memory, need heads, ffn_size and vocab_size."
    return Number(
        name, label=label, topic=Topic.WORKLOAD, meaning=meaning, low=1e-9, high=100_000, quantity=units.BILLIONS
    )


def _flag(name: str, label: str, meaning: str, headers: str) -> Choice:
    return Choice(name, label=label, topic=Topic.WORKLOAD, meaning=meaning, choices=YES_OR_NO, headers=headers)


MODEL_COLUMNS = (
    Text("name", label="Name", topic=Topic.WORKLOAD, meaning="What base_model calls it.", headers="model"),
    Choice(
        "architecture",
        label="Architecture",
        topic=Topic.WORKLOAD,
        meaning="It follows from the experts or the active parameters.",
        choices={"dense": "", "moe": "mixture of experts|sparse"},
    ),
    _parameters("parameters_b", "Parameters"),
    _parameters("active_parameters_b", "Active parameters"),
    _count("layers", "Layers", "Transformer blocks.", "num_hidden_layers|num_layers"),
    _count("hidden_size", "Hidden size", "The width of the residual stream.", "d_model|hidden dim"),
    _count("heads", "Heads", "Attention heads.", "num_attention_heads|attention heads|num_heads"),
    _count("kv_heads", "KV heads", "As many as the heads if blank.", "num_key_value_heads|key value heads"),
    _count("head_size", "Head size", "hidden_size / heads if blank.", "head_dim"),
    _count("ffn_size", "FFN size", "The width of a dense feed-forward block.", "intermediate_size|ffn_hidden_size"),
    _count("vocab_size", "Vocabulary", "The number of distinct tokens.", "vocabulary size|vocab"),
    _flag("tied", "Tied embeddings", "The output shares the input's embeddings. no if blank.", "tie_word_embeddings"),
    _flag("gated", "Gated FFN", "It has three matrices, as with SwiGLU. yes if blank.", "swiglu"),
    _count("experts", "Experts", "Routed experts in a layer.", "num_experts|num_local_experts|n_routed_experts", 0),
    _count("active_experts", "Active experts", "Routed experts for a token.", "num_experts_per_tok|top k", 0),
    _count("expert_size", "Expert size", "An expert's width. ffn_size if blank.", "moe_intermediate_size", 0),
    _count("shared_expert_size", "Shared expert size", "Their widths, summed.", "shared_expert_intermediate_size", 0),
    _count("dense_layers", "Dense layers", "Layers without experts.", "first_k_dense_replace", 0),
    _count("sliding_window", "Sliding window", "The most tokens that a token attends to.", "window|window size"),
    _count("window_layers", "Layers with a window", "All layers if blank.", "sliding window layers", 0),
    _flag("chunked_attention", "Chunked attention", "The window is a fixed chunk, as in Llama 4. no if blank.", ""),
)
