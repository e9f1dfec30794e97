from pathlib import Path

import pytest

import trainbudget_batch as tb

RUN = {"parameters_b": 7, "tokens_b": 140, "gpu_count": 64, "mfu_percent": 35, "price_per_gpu_hour": 2}


def report_of(*rows):
    batch = tb.run([RUN | {"name": name} | row for name, row in zip("abcdef", rows, strict=False)])
    return Path(batch.write("report.html")).read_text(encoding="utf-8")


def test_what_only_some_scenarios_leave_out_is_said_of_them():
    page = report_of({"storage_gb": 10, "lost_time_percent": 5}, {"mfu_percent": "auto"}, {}, {"storage_gb": 0})
    assert "leave out data preparation, evaluation, staff, taxes, failed runs, egress," in page
    assert "The figures of “c” and “d” leave out time lost to restarts." in page
    assert "The figures of “b” and “c” leave out storage." in page


def test_what_every_scenario_has_is_not_left_out():
    page = report_of({"storage_gb": 10}, {"storage_gb": 20})
    assert "time lost to restarts, egress," in page and "The figures of" not in page


@pytest.mark.parametrize(
    ("hiding", "says"),
    [
        # 6ND on an H100's 989 TFLOPS at 80 %.
        ({"price_per_gpu_hour": 0}, "GPU-hours, not 2,064 GPU-hours."),
        ({"billing_block_days": 365}, "it comes to the same, but takes 3."),
    ],
)
def test_advice_says_what_differs_where_the_cost_does_not(hiding, says):
    assert says in " ".join(str(tb.run([RUN | {"mfu_percent": 80} | hiding])).split())


def test_the_terminal_leads_with_runs_that_are_late_or_do_not_fit():
    late = [RUN | {"name": name, "deadline_days": 1} for name in "abcd"]
    batch = tb.run([*late, RUN | {"name": "huge", "parameters_b": 700}])
    for text in (str(batch), batch.verdict()):
        assert "4 scenarios miss their deadlines: “a”, “b”, “c” and 1 more. “huge” does not fit in memory." in " ".join(
            " ".join(text.splitlines()[:5]).split()
        )
