"""Reads a Hugging Face config.json. It could be any file, so no message quotes it beyond its model_type."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from trainbudget_batch import limits
from trainbudget_batch.model.gpus.catalog import model_families
from trainbudget_batch.model.sizing.parameter_count import Transformer
from trainbudget_batch.read.files.document import Source

_LARGEST_FIGURE = 10_000_000
_LISTS = ("listed_dense_layers", "listed_expert_layers")
_FULL_LAYER, _WINDOW_LAYERS = "full_attention", ("sliding_attention", "chunked_attention")
_CLASS_NAME = re.compile(
    r"(?P<family>\w+?)(?:forcausallm|lmheadmodel|(?P<no_head>model|for(?:sequence|token)classification))"
)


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
    if not isinstance(config, dict) or not isinstance(config.get("model_type"), str):
        raise ConfigError("has no model_type, so it is not the config.json of a model.")
    text = _text_config(config)
    family = _family(_family_name(text))
    traits = _traits(family, text)
    for variant in family.get("variants", ()):
        if all(bool(traits.get(trait)) == wanted for trait, wanted in variant["if"].items()):
            family = _merged(family, variant)
            traits = _traits(family, text)
    # A model with no language head, such as a reward model, holds its embeddings once.
    if (parts := _class_parts(text)) and parts["no_head"]:
        traits["tied"] = True
    model = _transformer(traits | {"window_layers": _window_layers(traits, text)}, family["reads"])
    _refuse_unread_keys(text, family, model)
    return ModelConfig(model, has_vision_tower=text is not config)


def _text_config(config: dict[str, Any]) -> dict[str, Any]:
    """The language model's part of a multimodal config, or else the config itself."""
    usual_type = model_families()["families"].get(config["model_type"], {}).get("text_model")
    if not isinstance(text := config.get("text_config"), dict):
        if usual_type:
            raise ConfigError("has no text_config.")
        return config
    inherited = {key: config[key] for key in ("tie_word_embeddings",) if key in config}
    return inherited | text | {"model_type": usual_type or str(text.get("model_type") or config["model_type"])}


def _class_name(config: Mapping[str, Any]) -> str | None:
    classes = config.get("architectures")
    return str(classes[0]) if isinstance(classes, list) and classes else None


def _class_parts(config: Mapping[str, Any]) -> re.Match[str] | None:
    return _CLASS_NAME.fullmatch((_class_name(config) or "")[:100].lower())


def _family_name(config: Mapping[str, Any]) -> str:
    """The model_type if it is known, or else the family of the class that `architectures` names."""
    families = [name for name, family in model_families()["families"].items() if "text_model" not in family]
    by_class = {name.removesuffix("_text").replace("_", ""): name for name in families}
    model_type, parts = config["model_type"], _class_parts(config)
    of_class = by_class.get(parts["family"]) if parts else None
    if model_type in families:
        if _class_name(config) and not of_class:
            raise ConfigError("has a class of its own as its architectures, whose parameters cannot be counted here.")
        return str(model_type)
    if of_class is None:
        named = f"the model_type {model_type}" if re.fullmatch(r"[\w.-]{1,32}", model_type) else "a model_type"
        raise ConfigError(f"has {named}, whose parameters cannot be counted here.")
    return str(of_class)


@cache
def _family(name: str) -> dict[str, Any]:
    described = model_families()
    own = described["families"][name]
    return _merged(_family(own["like"]) if "like" in own else described["standard"], own)


def _refuse_unread_keys(config: Mapping[str, Any], family: Mapping[str, Any], model: Transformer) -> None:
    read = {key for keys in family["reads"].values() for key in keys}
    for key, harmless in model_families()["unread"].items():
        section, _, inner = key.partition(".")
        value = config.get(section)
        if inner:
            value = value.get(inner) if isinstance(value, dict) else None
        allowed = [getattr(model, harmless)] if isinstance(harmless, str) else harmless
        if key not in read and value is not None and value not in allowed:
            raise ConfigError(f"has a value of {key} that its model_type lacks, so it cannot be counted here.")


def _window_layers(traits: Mapping[str, Any], config: Mapping[str, Any]) -> int:
    if (kinds := config.get("layer_types")) is not None:
        if not isinstance(kinds, list) or any(kind not in (_FULL_LAYER, *_WINDOW_LAYERS) for kind in kinds):
            raise ConfigError("has layer_types other than attention, whose parameters cannot be counted here.")
        return sum(kind in _WINDOW_LAYERS for kind in kinds)
    if not traits.get("uses_window", True):
        return 0
    layers, every = traits.get("layers") or 0, traits.get("full_every")
    return int(max(0, layers - (traits.get("full_layers") or 0) - (layers // every if every else 0)))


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
