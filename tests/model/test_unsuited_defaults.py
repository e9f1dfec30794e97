"""A value that a row cannot use is an error as the row's own, and passes the row by as a default."""

import json

import pytest

import trainbudget_batch as tb

RUN = {"parameters_b": 7, "tokens_b": 140}
HELD = {"duration_days": 2, "gpu_count": 8}
# The value, a row that cannot use it, and a row that can.
CASES = [
    ({"peak_tflops": 500}, RUN | {"gpu": "H100"}, RUN | {"gpu": "custom"}),
    ({"epochs": 3}, RUN, {"parameters_b": 7, "dataset_tokens_b": 10}),
    ({"active_parameters_b": 2}, RUN | {"architecture": "dense"}, RUN),
    ({"architecture": "dense"}, RUN | {"active_parameters_b": 2}, RUN),
    ({"lost_time_percent": 10}, RUN | {"mfu_percent": "auto"}, RUN | {"mfu_percent": 30}),
    ({"lost_time_percent": 10}, HELD, RUN | {"gpu_count": 8}),
    ({"billing_block_days": 30}, {"fixed_gpu_hours": 10}, HELD),
    ({"tokens_b": 10}, {"fixed_gpu_hours": 10}, {"parameters_b": 7}),
]


def _hours(batch):
    assert batch.complete
    return batch.scenarios["total_gpu_hours"].to_list()


@pytest.mark.slow
@pytest.mark.parametrize(("value", "unsuited", "suited"), CASES)
def test_a_default_passes_by_the_row_that_would_refuse_it(write, value, unsuited, suited):
    assert not tb.run([unsuited | value]).complete
    plan = write("plan.json", json.dumps({"defaults": value, "scenarios": [unsuited, suited]}))
    assert _hours(tb.run(plan)) == _hours(tb.run([unsuited, suited | value]))


def test_a_value_set_for_all_passes_by_lines_with_no_model():
    batch = tb.run([HELD, RUN | {"gpu_count": 8}], set={"tokens_b": 14, "lost_time_percent": 50})
    assert _hours(batch) == pytest.approx([8 * 48, 2 * 6 * 7e9 * 14e9 / (0.4 * 989e12 * 3600)])


def test_a_default_memory_size_is_for_cards_that_come_in_sizes(write):
    rows = [RUN | {"gpu": gpu} for gpu in ("A100", "H200")]
    plan = write("plan.json", json.dumps({"defaults": {"gpu_memory_gb": 40}, "scenarios": rows}))
    assert tb.run(plan).scenarios["gpu_memory_gb"].to_list() == [40, 141]


def test_setting_the_gpu_replaces_the_typed_figures_of_the_old_one():
    batch = tb.run([RUN | {"gpu": "A100", "peak_tflops": 312, "gpu_memory_gb": 40}], set={"gpu": "H200"})
    assert batch.scenarios.select("peak_tflops", "gpu_memory_gb").rows() == [(989, 141)]
