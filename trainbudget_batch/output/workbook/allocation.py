"""The workbook of allocate, which is that of run."""

from typing import BinaryIO

from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.workbook.batch import batch_workbook
from trainbudget_batch.results.overview import Overview


def write_allocation_workbook(story: PlanStory, overview: Overview, file: BinaryIO) -> None:
    batch_workbook(story.results, overview, ()).write(file)
