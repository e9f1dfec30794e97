"""Counts the parameters of a decoder-only transformer. One formula serves every family."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any


@dataclass(frozen=True)
class Transformer:
    """The traits that differ between families. The defaults are those of Llama, and 0 means "none"."""

    layers: int
    hidden_size: int
    heads: int
    vocab_size: int
    kv_heads: int = 0
    head_size: int = 0
    ffn_size: int = 0
    tied: bool = False
    gated: bool = True
    """The feed-forward block has three matrices, as with SwiGLU, and not two."""

    experts: int = 0
    active_experts: int = 0
    expert_size: int = 0
    shared_expert_size: int = 0
    dense_layers: int = 0

    sliding_window: int = 0
    window_layers: int = 0
    chunked_attention: bool = False

    kv_rank: int = 0
    """Of multi-head latent attention. `head_size` then leaves out `rotary_size`."""
    query_rank: int = 0
    rotary_size: int = 0
    value_size: int = 0

    positions: int = 0
    """Learned position embeddings."""
    embedding_size: int = 0
    """Where embeddings are projected to and from `hidden_size`."""
    layer_norms: int = 2
    outer_norms: int = 1
    shared_qk_norm: bool = False
    """Queries and keys have a norm that all heads share."""
    full_qk_norm: bool = False
    norm_bias: bool = False
    qkv_bias: bool = False
    output_bias: bool = False
    ffn_bias: bool = False
    head_bias: bool = False
    router_bias: bool = False
    shared_expert_gate: bool = False
    attention_sinks: bool = False

    @staticmethod
    def of(traits: Mapping[str, Any]) -> "Transformer":
        """Ignores other keys, and gives a trait that is None its usual value."""
        given = {each.name: int(traits[each.name]) for each in fields(Transformer) if traits.get(each.name) is not None}
        model = Transformer(**given)  # type: ignore[arg-type]
        return replace(
            model,
            kv_heads=model.kv_heads or model.heads,
            head_size=model.head_size or model.hidden_size // model.heads,
            expert_size=(model.expert_size or model.ffn_size) if model.experts else 0,
            window_layers=min(given.get("window_layers", model.layers), model.layers) if model.sliding_window else 0,
            dense_layers=min(model.dense_layers, model.layers) if model.experts else model.layers,
        )

    @property
    def parameters(self) -> int:
        hidden, embedding = self.hidden_size, self.embedding_size or self.hidden_size
        norm = hidden * (1 + self.norm_bias)
        outside = self.vocab_size * (embedding * (2 - self.tied) + self.head_bias) + self.positions * hidden
        outside += self.outer_norms * norm + (2 * embedding * hidden if embedding != hidden else 0)
        with_experts = self.experts * (self._ffn(self.expert_size) + hidden + self.router_bias)
        with_experts += self._ffn(self.shared_expert_size) + hidden * self.shared_expert_gate
        return (
            outside
            + self.layers * (self._attention() + self.layer_norms * norm)
            + self.dense_layers * self._ffn(self.ffn_size)
            + (self.layers - self.dense_layers) * with_experts
        )

    @property
    def active_parameters(self) -> int:
        skipped = (self.layers - self.dense_layers) * (self.experts - self.active_experts)
        return self.parameters - skipped * self._ffn(self.expert_size)

    def _ffn(self, size: int) -> int:
        inward = 1 + self.gated
        return size and (inward + 1) * self.hidden_size * size + self.ffn_bias * (inward * size + self.hidden_size)

    def _attention(self) -> int:
        hidden = self.hidden_size
        queries = self.heads * (self.head_size + self.rotary_size)
        keys = self.kv_heads * self.head_size
        value_size = self.value_size or self.head_size
        keys_and_values = keys + self.kv_heads * value_size
        output = hidden * (self.heads * value_size + self.output_bias)
        extras = 2 * self.head_size * self.shared_qk_norm + (queries + keys) * self.full_qk_norm
        extras += self.heads * self.attention_sinks
        if not self.kv_rank:
            return (hidden + self.qkv_bias) * (queries + keys_and_values) + output + extras
        # Each latent has a norm of its own.
        to_latents = (hidden + self.qkv_bias) * (self.query_rank + self.kv_rank + self.rotary_size)
        to_queries = self.query_rank * (1 + queries) or hidden * queries
        return to_latents + to_queries + self.kv_rank * (1 + keys_and_values) + output + extras

    def as_row(self) -> dict[str, float | str | None]:
        """Its columns in the table `models`."""
        has_experts = self.active_parameters < self.parameters
        experts = ("experts", "active_experts", "expert_size", "shared_expert_size", "dense_layers")
        return {
            "architecture": "moe" if has_experts else "dense",
            "parameters_b": self.parameters / 1e9,
            "active_parameters_b": self.active_parameters / 1e9 if has_experts else None,
            **{name: float(getattr(self, name)) for name in ("layers", "hidden_size", "heads", "kv_heads")},
            "head_size": float(self.head_size + self.rotary_size),
            "ffn_size": float(self.ffn_size or self.expert_size),
            "vocab_size": float(self.vocab_size),
            "tied": "yes" if self.tied else "no",
            "gated": "yes" if self.gated else "no",
            **{name: float(getattr(self, name)) if self.dense_layers < self.layers else None for name in experts},
            "sliding_window": float(self.sliding_window) if self.window_layers else None,
            "window_layers": float(self.window_layers) or None,
            "chunked_attention": "yes" if self.window_layers and self.chunked_attention else None,
        }
