"""Reads a Hugging Face config.json. It could be any file, so no message quotes it beyond its model_type."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from trainbudget_batch import limits
from trainbudget_batch.load.document import Source
from trainbudget_batch.model.catalog import model_families
from trainbudget_batch.model.parameter_count import Transformer

_LARGEST_FIGURE = 10_000_000
_LISTS = ("listed_dense_layers", "listed_expert_layers")


class ConfigError(Exception):
    """Why a config gives no shape, as a sentence that follows its path."""


@dataclass(frozen=True)
class ModelConfig:
    model: Transformer
    has_vision_tower: bool


def read_config(source: Source) -> ModelConfig:
    content = source.read(limits.CONFIG_BYTES + 1)
    if len(content) > limits.CONFIG_BYTES:
        raise ConfigError("is over the limit of 1 MB for a model's config.")
    try:
        config = json.loads(content)
    except (ValueError, RecursionError) as error:
        line = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
        raise ConfigError(f"is not valid JSON{line}.") from None
    return parse_config(config)


def parse_config(config: object) -> ModelConfig:
    if not isinstance(config, dict) or not isinstance(model_type := config.get("model_type"), str):
        raise ConfigError("has no model_type, so it is not the config.json of a model.")
    family, text = _family(model_type), config
    if has_vision_tower := "text_model" in family:
        if not isinstance(config.get("text_config"), dict):
            raise ConfigError("has no text_config.")
        family = _family(family["text_model"])
        text = {key: config[key] for key in ("tie_word_embeddings",) if key in config} | config["text_config"]
    traits = _traits(family, text)
    for variant in family.get("variants", ()):
        if all(bool(traits.get(trait)) == wanted for trait, wanted in variant["if"].items()):
            traits = _traits(_merged(family, variant), text)
    return ModelConfig(_transformer(traits, family["reads"]), has_vision_tower)


@cache
def _family(model_type: str) -> dict[str, Any]:
    described = model_families()
    if model_type not in described["families"]:
        named = f"the model_type {model_type}" if re.fullmatch(r"[\w.-]{1,32}", model_type) else "a model_type"
        raise ConfigError(f"has {named}, whose parameters cannot be counted here.")
    own = described["families"][model_type]
    return _merged(_family(own["like"]) if "like" in own else described["standard"], own)


def _merged(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    return {**own, **{part: base.get(part, {}) | own.get(part, {}) for part in ("reads", "defaults")}}


def _traits(family: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    traits = dict(family["defaults"])
    for trait, keys in family["reads"].items():
        if key := next((key for key in keys if key in config), None):
            value = traits[trait] = config[key]
            if trait in _LISTS:
                if value is not None and not (isinstance(value, list) and all(map(_is_count, value))):
                    raise ConfigError(f"has no list of layers as its {key}.")
            elif value is not None and not _is_count(value):
                raise ConfigError(f"has no whole number from 0 to 10 million, true or false as its {key}.")
    return traits


def _is_count(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= _LARGEST_FIGURE and value == int(value)


def _transformer(traits: dict[str, Any], keys: Mapping[str, list[str]]) -> Transformer:
    def require(*names: str) -> None:
        for name in names:
            if not traits.get(name):
                raise ConfigError(f"gives no {' or '.join(keys[name] or keys['ffn_ratio'])}.")

    require("layers", "hidden_size", "heads", "vocab_size")
    traits["ffn_size"] = traits.get("ffn_size") or (traits.get("ffn_ratio") or 0) * traits["hidden_size"]
    traits["positions"] = (traits.get("positions") or 0) + traits.get("spare_positions", 0)
    if traits.get("multi_query"):
        traits["kv_heads"] = 1
    if traits.get("experts"):
        require("active_experts", "expert_size")
        if traits["active_experts"] > traits["experts"]:
            raise ConfigError("has more experts to a token than experts.")
        traits.setdefault("shared_expert_size", (traits.get("shared_experts") or 0) * traits["expert_size"])
        traits["dense_layers"] = traits["layers"] - _expert_layers(traits)
    if not traits.get("experts") or traits["dense_layers"]:
        require("ffn_size")
    return Transformer.of(traits)


def _expert_layers(traits: Mapping[str, Any]) -> int:
    layers, step = int(traits["layers"]), int(traits.get("sparse_step") or 1)
    if traits.get("listed_expert_layers") is not None:
        return len({at for at in traits["listed_expert_layers"] if at < layers})
    sparse = range(max(step - 1, int(traits.get("dense_layers") or 0)), layers, step)
    return len(sparse) - len({at for at in traits.get("listed_dense_layers") or () if int(at) in sparse})
