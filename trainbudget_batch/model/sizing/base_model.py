"""The model that a scenario names, and the columns of the table that describes it."""

from functools import partial

from trainbudget_batch.formula.tree import Lookup, Node, Type
from trainbudget_batch.model.fields import Choice, Number, Text, Topic, count

YES_OR_NO = {"yes": "true|on|y|1|enabled", "no": "false|off|n|0|disabled"}
ARCHITECTURES = {"dense": "", "moe": "mixture of experts|sparse"}

BASE_MODEL = Topic.WORKLOAD.text(
    "base_model",
    "This model gives the parameters and the shape, unless they are typed. "
    "Name one of `catalog models`, a row of the file's models, or the path of a Hugging Face config.json.",
    aliases="model config|hf model|hugging face model|pretrained model",
    names_from="models",
)


def from_model(column: str, type: Type = Type.NUMBER) -> Node:
    return Lookup("models", column, {"name": BASE_MODEL}, type)


_size = partial(count, high=10_000_000)
_size_or_0 = partial(_size, low=0)
_flag = partial(Choice, choices=YES_OR_NO)
_COUNTED = "If blank, it is counted from the shape. That, and a peak memory, need heads, ffn_size and vocab_size."
_TIED = "With yes, the output shares the input's embeddings. It is no if blank."
_EXPERTS_HEADERS = "num_experts|num_local_experts|n_routed_experts"
MODEL_COLUMNS = (
    Text("name", "A scenario's base_model calls the model this.", aliases="model"),
    Choice("architecture", "It follows from the experts or the active parameters.", choices=ARCHITECTURES),
    Number("parameters_b", _COUNTED, low=1e-9),
    Number("active_parameters_b", _COUNTED, low=1e-9),
    _size("layers", "The model has this many transformer blocks.", aliases="num_hidden_layers|num_layers"),
    _size("hidden_size", "The residual stream is this wide.", aliases="d_model|hidden dim"),
    _size("heads", "A layer has this many attention heads.", aliases="num_attention_heads|attention heads|num_heads"),
    _size("kv_heads", "If blank, there are as many as heads.", aliases="num_key_value_heads|key value heads"),
    _size("head_size", "If blank, it is hidden_size / heads.", aliases="head_dim"),
    _size("ffn_size", "A dense feed-forward block is this wide.", aliases="intermediate_size|ffn_hidden_size"),
    _size("vocab_size", "The model knows this many tokens.", label="Vocabulary", aliases="vocabulary size|vocab"),
    _flag("tied", _TIED, label="Tied embeddings", aliases="tie_word_embeddings"),
    _flag("gated", "With yes or a blank, the FFN is gated, as with SwiGLU.", label="Gated FFN", aliases="swiglu"),
    _size_or_0("experts", "A layer has this many routed experts.", aliases=_EXPERTS_HEADERS),
    _size_or_0("active_experts", "A token is routed to this many experts.", aliases="num_experts_per_tok|top k"),
    _size_or_0("expert_size", "An expert is this wide. It is ffn_size if blank.", aliases="moe_intermediate_size"),
    _size_or_0("shared_expert_size", "Shared experts are this wide in all.", aliases="shared_expert_intermediate_size"),
    _size_or_0("dense_layers", "This many layers have no experts.", aliases="first_k_dense_replace"),
    _size("sliding_window", "A token attends to this many tokens at most.", aliases="window|window size"),
    _size_or_0(
        "window_layers",
        "If blank, all layers have the window.",
        label="Layers with a window",
        aliases="sliding window layers",
    ),
    _flag("chunked_attention", "With yes, the window is a fixed chunk, as in Llama 4. It is no if blank."),
)
