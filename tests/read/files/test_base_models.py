"""base_model: configs, the table models, and the catalog's names."""

import json
import subprocess
from pathlib import Path

import pytest

import trainbudget_batch as tb
from trainbudget_batch.model.gpus.catalog import model_families
from trainbudget_batch.read.files.model_config import ConfigError, parse_config

# Small made-up configs of each family, with their parameters as transformers 5.27 counts them.
COUNTED = [json.loads(line) for line in Path(__file__).with_name("counted_configs.jsonl").read_text().splitlines()]
SMALL = {"model_type": "llama", "hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
SMALL |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256, "tie_word_embeddings": True}
SMALL_B = 1.2358144
PLAN = "[{name: mine, base_model: config.json, tokens_b: 100, sequence_length: 4096, gpu_count: 8}]"


@pytest.mark.parametrize("counted", COUNTED, ids=lambda counted: counted["config"]["model_type"])
def test_counts_equal_those_of_transformers(counted):
    assert parse_config(counted["config"]).model.parameters == counted["parameters"]


def test_every_family_is_counted_above():
    families = {name for name, family in model_families()["families"].items() if "text_model" not in family}
    assert {counted["config"]["model_type"] for counted in COUNTED} == families


def test_a_nested_config_leans_on_its_class_and_leaves_out_the_vision_tower(write):
    text = {"hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}
    write("config.json", json.dumps({"model_type": "gemma3", "text_config": text, "vision_config": {}}))
    batch = tb.run(write("plan.yaml", PLAN))
    assert batch.scenarios["parameters_b"].to_list() == [3.880263168]
    assert "vision tower" in " ".join(batch.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(SMALL | {"model_type": "mamba"}), "model_type mamba"),
        (json.dumps(SMALL | {"model_type": "secret word"}), "has a model_type,"),
        (json.dumps(SMALL | {"hidden_size": "secret"}), "as its hidden_size"),
        (json.dumps(SMALL | {"hidden_size": float("nan")}), "as its hidden_size"),
        (json.dumps(SMALL | {"num_attention_heads": 0}), "gives no num_attention_heads"),
        (json.dumps(SMALL | {"pad": "secret" * 200_000}), "limit of 1 MB"),
        ("secret: 1", "not valid JSON (line 1)"),
        ("[" * 100_000, "not valid JSON"),
        ('["secret"]', "has no model_type"),
        (None, "no file that can be found"),
    ],
    ids=range(10),
)
def test_a_config_that_gives_no_shape_is_an_error_that_does_not_quote_it(write, content, message):
    if content:
        write("config.json", content)
    (problem,) = tb.run(write("plan.yaml", PLAN)).problems.to_dicts()
    assert (problem["severity"], problem["field"]) == ("error", "base_model")
    assert message in problem["message"]
    assert "parameters_b" in problem["message"]
    assert "secret" not in problem["message"]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["xlsx", "json"])
def test_a_written_file_is_input_again_without_the_config(tmp_path, suffix):
    folder = tmp_path / "plans"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(SMALL), encoding="utf-8-sig")
    (folder / "plan.yaml").write_text(PLAN)
    first = tb.run(folder / "plan.yaml")
    again = tb.run(first.write(tmp_path / f"out.{suffix}"))
    assert first.scenarios["parameters_b"].to_list() == [SMALL_B]
    assert again.problems.is_empty()
    assert again.scenarios.equals(first.scenarios)


@pytest.mark.slow
def test_diff_reads_the_config_of_the_commit(write):
    plan = write("plan.yaml", PLAN)
    write("config.json", json.dumps(SMALL))
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm first"):
        subprocess.run(["git", *command.split()], check=True)
    assert not json.loads(tb.diff(plan, against="HEAD").to_json())["changes"]
    write("config.json", json.dumps(SMALL | {"num_hidden_layers": 32}))
    totals = json.loads(tb.diff(plan, against="HEAD").to_json())["changes"][0]["results"]["gpu_hours"]
    assert totals["new"] / totals["old"] == pytest.approx(1 + 16 * 60_821_504 / 1e9 / SMALL_B)


def test_a_row_of_models_is_counted_and_goes_before_the_catalog(write):
    plan = """
    scenarios: [{base_model: llama 3.1 8b, tokens_b: 1}]
    models:
      - {name: Llama-3.1-8B, layers: 16, hidden_size: 2048, heads: 32, num_key_value_heads: 8, ffn_size: 8192,
         vocab_size: 128256, tied: true}
    """
    assert tb.run(write("plan.yaml", plan)).scenarios["parameters_b"].to_list() == [SMALL_B]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("own", "gives"),
    [
        ("parameters_b: 7, architecture: dense", 7),
        ("heads: 32", "has no parameters_b, nor all of"),
        ("parameters_b: 47, experts: 8, active_experts: 2", "no active_parameters_b"),
        ("parameters_b: 47, architecture: moe", "says moe"),
    ],
)
def test_a_row_of_models_with_a_part_of_the_shape(write, own, gives):
    plan = f"""
    scenarios: [{{base_model: mine, tokens_b: 1, sequence_length: 2048, gpu_count: 8}}]
    models: [{{name: mine, layers: 32, hidden_size: 4096, {own}}}]
    """
    batch = tb.run(write("plan.yaml", plan))
    if isinstance(gives, str):
        assert not batch.complete
        assert gives in batch.problems["message"][0]
    else:
        assert batch.scenarios.select("parameters_b", "layers").rows() == [(gives, 32)]
        assert "leaves out activations" in " ".join(batch.notes)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("meta-llama/Meta-Llama-3.1-8B-Instruct", "Llama-3.1-8B"),
        ("llama3.1 70b", "Llama-3.1-70B"),
        ("Qwen/Qwen3-30B-A3B-Instruct-2507", "Qwen3-30B-A3B"),
        ("mistralai/Mixtral-8x7B-Instruct-v0.1", "Mixtral-8x7B"),
        ("meta-llama/Llama-2-7b-chat-hf", "Llama-2-7B"),
        ("allenai/OLMo-2-1124-7B", "OLMo-2-7B"),
        ("meta-llama/Llama-4-Scout-17B-16E-Instruct", "Llama-4-Scout"),
        ("Llama-27B", None),
        ("gemma-2-2b", None),
        ("Mistral-7B-v0.3", None),
    ],
)
def test_names_as_people_write_them(typed, name):
    batch = tb.run([{"base_model": typed, "tokens_b": 1}])
    assert (batch.scenarios["base_model"][0] if batch.complete else None) == name


def test_typed_figures_win_but_defaults_do_not(write):
    plan = """
    defaults: {parameters_b: 1, tokens_b: 1}
    scenarios:
      - {name: own, base_model: Llama-2-7B}
      - {name: near, base_model: Llama-2-7B, parameters_b: 7}
      - {name: far, base_model: Llama-2-7B, parameters_b: 70}
      - {name: default}
    """
    batch = tb.run(write("plan.yaml", plan))
    assert batch.scenarios["parameters_b"].to_list() == [6.738415616, 7, 70, 1]
    assert batch.problems.select("severity", "name").rows() == [("warning", "far")]


@pytest.mark.parametrize("text", ["Name,Tokens (B)\nQwen3-8B,1\n", "Name,Model,Tokens (B)\npilot,Qwen/Qwen3-8B,1\n"])
def test_a_row_with_no_parameters_takes_the_model_that_it_names(write, text):
    assert tb.run(write("plan.csv", text)).scenarios["parameters_b"].to_list() == [8.19073536]


@pytest.mark.parametrize(
    "text",
    [
        "Name,Tokens (B),GPUs\nMixtral-8x7B,1,64\n",
        "Name,Model,Tokens (B),GPUs\npilot,Mixtral-8x7B,1,64\n",
        "Name,Model,Type,Tokens (B),GPUs\npilot,Mixtral-8x7B,MoE,1,64\n",
        "Name,Base model,Tokens (B),GPUs\nMoE pilot,Mixtral-8x7B,1,64\n",
    ],
)
def test_a_row_that_takes_its_experts_from_the_catalog_is_not_called_dense(write, text):
    results = tb.run(write("plan.csv", text))
    assert results.scenarios["active_parameters_b"][0] == pytest.approx(12.9, abs=0.05)
    assert results.problems["message"].to_list() == []


def test_a_row_that_says_moe_of_a_dense_base_model_is_refused(write):
    with pytest.raises(tb.InputError, match="says MoE pilot, but the row has no active parameters"):
        tb.run(write("plan.csv", "Name,Base model,Tokens (B),GPUs\nMoE pilot,Llama-3.1-8B,1,64\n"))


@pytest.mark.parametrize(
    ("own", "sizes"),
    [
        ({"name": "Qwen3.5-122B-A10B", "parameters_b": 122}, (122, 10)),
        ({"name": "tune 1T-A32B"}, (1000, 32)),
        ({"base_model": "Qwen/Qwen3.5-122B-A10B"}, (122, 10)),
        ({"name": "Mixtral 8x7B rerun", "parameters_b": 47}, (47, 12.879925248)),
        ({"name": "122B-A10B", "parameters_b": 122, "active_parameters_b": 11}, (122, 11)),
        ({"name": "distilled from 122B-A10B", "parameters_b": 8}, (8, None)),
        ({"name": "7B A100", "parameters_b": 7}, (7, None)),
        ({"name": "distilled from 122B-A10B", "parameters_b": 32, "architecture": "dense"}, (32, None)),
    ],
)
def test_a_name_gives_the_active_parameters(own, sizes):
    (row,) = tb.run([own | {"tokens_b": 1, "gpu": "A100"}]).scenarios.to_dicts()
    assert (row["parameters_b"], row.get("active_parameters_b")) == sizes


def test_a_name_of_another_size_asks_for_the_active_parameters():
    batch = tb.run([{"name": "distilled from 122B-A10B", "parameters_b": 32, "tokens_b": 1}])
    assert batch.problems.select("severity", "field").rows() == [("error", "active_parameters_b")]


@pytest.mark.parametrize(
    "config",
    [
        {"model_type": "llava", "text_config": SMALL, "architectures": ["LlavaForConditionalGeneration"]},
        SMALL | {"model_type": "brand_new", "architectures": ["LlamaForCausalLM"]},
        SMALL | {"architectures": ["LlamaForSequenceClassification"], "tie_word_embeddings": False},
        SMALL | {"num_experts": None, "moe_layer_freq": 1, "layer_types": ["full_attention"] * 16},
    ],
)
def test_a_known_shape_is_counted_under_any_name(config):
    assert parse_config(config).model.parameters == 1_235_814_400


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"num_local_experts": 8}, "num_local_experts"),
        ({"attention_head_type": "multiquery"}, "attention_head_type"),
        ({"model_type": "mistral", "mlp_bias": True}, "mlp_bias"),
        ({"attn_config": {"attn_type": "grouped_query_attention"}}, "attn_type"),
        ({"layer_types": ["linear_attention"] * 16}, "layer_types"),
        ({"architectures": ["LlamaForCausalLMEagle3"]}, "class of its own"),
    ],
)
def test_a_key_that_changes_the_count_is_never_passed_over(keys, message):
    with pytest.raises(ConfigError, match=message):
        parse_config(SMALL | keys)


@pytest.mark.parametrize(
    ("keys", "layers"),
    [
        ({"model_type": "llama"}, 0),
        ({"model_type": "mistral"}, 16),
        ({"model_type": "gemma2"}, 8),
        ({"model_type": "gemma3_text"}, 14),
        ({"model_type": "qwen2"}, 0),
        ({"model_type": "qwen2", "use_sliding_window": True, "max_window_layers": 12}, 4),
        ({"model_type": "gemma2", "layer_types": ["sliding_attention"] + ["full_attention"] * 15}, 1),
    ],
)
def test_the_layers_with_a_sliding_window(keys, layers):
    assert parse_config(SMALL | {"sliding_window": 512} | keys).model.window_layers == layers
