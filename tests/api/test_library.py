import polars as pl
import pytest

import trainbudget_batch as tb

ROWS = [{"name": "a", "parameters_b": 7, "tokens_b": 140, "gpu_count": 64, "Owner": "lab"}]


@pytest.mark.parametrize("source", [ROWS, pl.DataFrame(ROWS)], ids=["dicts", "frame"])
def test_a_batch_is_polars_frames(source):
    batch = tb.run(source)
    assert batch.scenarios.select("name", "gpu_count", "rental_cost", "Owner").rows() == [("a", 64, None, "lab")]
    assert batch.scenarios["days"][0] == pytest.approx(2.687988)
    assert [table.height for table in (batch.sensitivity, batch.capacity, batch.problems)] == [8, 3, 0]


def test_the_format_follows_the_suffix():
    batch = tb.run(ROWS)
    assert pl.read_parquet(batch.write("deep/er/out.parquet")).equals(batch.scenarios.drop("as_typed"))
    with pytest.raises(tb.InputError, match=r"\.xlsx"):
        batch.write("out.pdf")


def test_a_file_that_cannot_be_read_raises():
    with pytest.raises(tb.InputError, match=r"nothing\.xlsx"):
        tb.run("nothing.xlsx")


def test_the_input_cannot_be_written_over(write):
    path = write("plan.csv", "parameters_b,tokens_b\n7,140\n")
    with pytest.raises(tb.OutputError, match="never overwritten"):
        tb.run(path).write(path, force=True)


def test_every_public_name_is_there():
    assert [name for name in tb.__all__ if not hasattr(tb, name)] == []
