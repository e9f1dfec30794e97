"""Peak memory against figures worked out by hand, and against the directions that physics gives."""

import pytest

import trainbudget_batch as tb
from scripts.fit_memory import generated_files
from scripts.memory.fit import UNFITTED, fit
from scripts.memory.runs import Predictor, read_runs
from trainbudget_batch.model.gpus import catalog

pytestmark = pytest.mark.slow

LLAMA = {"base_model": "Llama-3.1-8B", "tokens_b": 1, "sequence_length": 8192, "gpu_count": 16, "layout": "typed"}
PARAMETERS_B = 8.030261248


def _rows(*changes, base=LLAMA):
    return tb.run([base | change | {"name": str(at)} for at, change in enumerate(changes)]).scenarios.to_dicts()


def test_one_layout_by_hand():
    constants = catalog.frameworks().filter(name="megatron").row(0, named=True)
    (row,) = _rows({"tensor_parallel": 2})
    layer = constants["activation_scale"] * (4 * 4096 + 4 * 1024 + 6 * 14336 + 8 * 4096) / 2
    activations = 8192 * (32 * layer + constants["logit_bytes"] * 128256 / 2) / 1e9
    state = PARAMETERS_B / 2 * (6 + 12 / 8)
    allocated = state + activations + constants["buffer_gb"]
    assert (row["activation_gb"], row["state_gb_per_gpu"]) == pytest.approx((activations, state))
    assert row["allocated_gb"] == pytest.approx(allocated)
    assert row["peak_memory_gb"] == pytest.approx(allocated * 1.1 + 8192 * layer / 3 / 1e9)


def test_the_optimizer_step_is_the_peak_of_a_short_sequence():
    # IBM measured 74.8 GiB for this model.
    (row,) = _rows({"framework": "transformers", "gpu_count": 1, "recompute": "full", "sequence_length": 1024})
    assert row["allocated_gb"] * 1e9 / 2**30 == pytest.approx(74.8, abs=0.05)
    assert row["fits_in_memory"]


def test_each_lever_lowers_the_peak():
    levers = [
        {"tensor_parallel": 4},
        {"pipeline_parallel": 2},
        {"context_parallel": 2},
        {"zero_stage": 2},
        {"recompute": "full"},
        {"sequence_parallel": "yes"},
        {"chunked_loss": True},
        {"micro_batch": 1},
        {"optimizer_bytes": 4},
        {"method": "lora"},
    ]
    base = LLAMA | {"tensor_parallel": 2, "sequence_parallel": "no", "micro_batch": 2}
    before, *after = (row["peak_memory_gb"] for row in _rows({}, *levers, base=base))
    assert [lever for lever, peak in zip(levers, after, strict=True) if not peak < before] == []


def test_frozen_weights_have_no_gradients_and_a_reference_model_counts():
    lora, dpo, plain, generate = _rows(
        {"method": "lora", "trainable_parameters_b": 0.04, "zero_stage": 0},
        {"method": "dpo"},
        {},
        {"method": "generate", "mfu_percent": 5},
        base=LLAMA | {"mfu_percent": 30},
    )
    assert lora["state_gb_per_gpu"] == pytest.approx(2 * PARAMETERS_B + 18 * 0.04)
    assert dpo["allocated_gb"] - plain["allocated_gb"] == pytest.approx(2 * PARAMETERS_B)
    assert generate["peak_memory_gb"] is None


def test_expert_parallelism_splits_only_the_experts():
    whole, split = _rows({}, {"expert_parallel": 8}, base=LLAMA | {"base_model": "Mixtral-8x7B", "zero_stage": 0})
    experts_b = 32 * 8 * 3 * 4096 * 14336 / 1e9
    assert whole["state_gb_per_gpu"] - split["state_gb_per_gpu"] == pytest.approx(18 * experts_b * 7 / 8)


def test_speed_falls_only_beyond_the_measured_count():
    base = {"parameters_b": 7, "tokens_b": 1400, "mfu_percent": 40, "deadline_days": 3}
    scaled = {"measured_gpu_count": 64, "scaling_percent": 90}
    plain, fewer, more = _rows({"gpu_count": 64}, scaled | {"gpu_count": 16}, scaled | {"gpu_count": 512}, base=base)
    assert (fewer["gpu_hours"], more["gpu_hours"]) == pytest.approx((plain["gpu_hours"], plain["gpu_hours"] / 0.9**3))
    needed = more["gpus_for_deadline"]
    edge = _rows(scaled | {"gpu_count": needed - 1}, scaled | {"gpu_count": needed}, base=base)
    assert [row["meets_deadline"] for row in edge] == [False, True]
    assert fewer["gpus_for_deadline"] == needed


def test_a_change_of_the_speed_is_scaled_once():
    row = {"parameters_b": 7, "tokens_b": 100, "mfu_percent": 40, "gpu_count": 512, "measured_gpu_count": 64}
    before, after = (tb.run([row], set=change).scenarios["gpu_hours"][0] for change in ({}, {"effective_tflops*": 0.5}))
    assert after == pytest.approx(2 * before)


def test_an_option_that_a_step_cannot_feed_is_never_put_forward():
    base = {"parameters_b": 8, "tokens_b": 15e3, "sequence_length": 8192, "batch_tokens": 2**22, "mfu_percent": 20}
    batch = tb.run([base | {"name": f"on {count}", "gpu_count": count} for count in (1024, 32768, 65536)])
    assert batch.problems["name"].to_list() == ["on 65536"]
    assert "Fastest on 32768" in " ".join(str(batch).split())


def test_the_shipped_constants_and_published_errors_are_those_of_the_fit():
    for path, text in generated_files().items():
        assert path.read_text(encoding="utf-8") == text, "Run python -m scripts.fit_memory"


def test_the_fit_finds_the_constants_that_made_the_peaks():
    runs = read_runs().filter(framework="nanotron")
    predict = Predictor(runs)
    truth = UNFITTED["nanotron"] | {"activation_scale": 1.3, "logit_bytes": 6}
    made = runs.with_columns(runs["peak_gib"] * predict(runs, truth)["ratio"])
    found = fit(made, "nanotron", predict)
    assert (found["activation_scale"], found["logit_bytes"]) == pytest.approx((1.3, 6), rel=0.12)


@pytest.mark.parametrize(
    ("gpu", "typed", "card", "memory"),
    [
        ("A100", 40, "A100 40GB", 40),
        ("A100 PCIe", 40, "A100 PCIe 40GB", 40),
        ("H100", 70, "H100", 70),
        ("B200", 192, "B200", 180),
    ],
)
def test_a_typed_memory_size_picks_the_card_or_is_used(gpu, typed, card, memory):
    batch = tb.run([{"parameters_b": 1, "tokens_b": 1, "gpu": gpu, "gpu_memory_gb": typed}])
    assert batch.scenarios.select("gpu", "gpu_memory_gb").rows() == [(card, memory)]


def test_an_l40s_has_less_free_memory_than_nvidia_smi_shows():
    row = {"base_model": "Llama-3.1-8B", "tokens_b": 1, "gpu": "L40S", "gpu_count": 1, "sequence_length": 2048}
    (message,) = tb.run([row | {"zero_stage": 0}]).problems["message"]
    # nvidia-smi shows 46,068 MiB, which is 48.3 GB. The CUDA context takes 1.5.
    assert "46.82 GB that L40S has free" in message


def test_transformers_keeps_32_bit_state_once_it_shards():
    row = {"base_model": "Llama-3.2-1B", "tokens_b": 1, "framework": "transformers", "sequence_length": 2048}
    kinds = [{"gpu_count": 8}, {"gpu_count": 1}, {"gpu_count": 8, "zero_stage": 0}, {"gpu_count": 8, "method": "lora"}]
    assert tb.run([row | kind for kind in kinds]).scenarios["optimizer_bytes"].to_list() == [12, 4, 4, 4]
