"""Attention FLOPs, against a count of the pairs of tokens that each mask lets through."""

import pytest

import trainbudget_batch as tb

LENGTH = 32_768
WHOLE, CAUSAL = LENGTH**2, sum(range(1, LENGTH + 1))
WINDOW_OF_4K = sum(min(at, 4096) for at in range(1, LENGTH + 1))
CHUNKS_OF_8K = sum(at % 8192 + 1 for at in range(LENGTH))


@pytest.mark.parametrize(
    ("model", "convention", "width", "pairs"),
    [
        ("Qwen3-30B-A3B", "palm", 32 * 128, 48 * WHOLE),
        ("Qwen3-30B-A3B", "causal", 32 * 128, 48 * CAUSAL),
        ("Gemma-2-9B", "palm", 16 * 256, 21 * WHOLE + 21 * LENGTH * 4096),
        ("Gemma-2-9B", "causal", 16 * 256, 21 * CAUSAL + 21 * WINDOW_OF_4K),
        ("Llama-4-Scout", "causal", 40 * 128, 12 * CAUSAL + 36 * CHUNKS_OF_8K),
        ("Phi-4-mini", "causal", 24 * 128, 32 * CAUSAL),
    ],
)
def test_attention_follows_the_heads_and_the_mask(model, convention, width, pairs):
    row = {"base_model": model, "tokens_b": 1, "sequence_length": LENGTH}
    with_attention, without = tb.run([row | {"flop_convention": each} for each in (convention, "6nd")]).scenarios[
        "flops"
    ]
    assert (with_attention - without) / 1e9 == pytest.approx(12 * width * pairs / LENGTH, rel=1e-4)
