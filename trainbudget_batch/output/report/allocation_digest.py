"""What the report of a run tells of its plan's allocation, so that finance needs one page."""

from dataclasses import dataclass

from trainbudget_batch.allocation.plan import AllocationPlan
from trainbudget_batch.allocation.spend import by_quarter
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.allocation.story import AllocationStory
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.money import spend_listing
from trainbudget_batch.output.report.charts import BarChart
from trainbudget_batch.output.report.money import spend_charts
from trainbudget_batch.results.batch import Results


@dataclass(frozen=True)
class Digest:
    verdict: str
    tone: str
    """The class of the verdict's note."""
    spend: list[Listing]
    charts: list[BarChart]


def allocation_digest(results: Results) -> Digest:
    """From the first schedule that holds, with no search, since a search may take as long as the rest of a run."""
    try:
        story = AllocationStory(AllocationPlan(results, time_limit=0))
    except InputError as error:
        return Digest(f"The plan cannot be allocated. {str(error).partition(': ')[2]}", "warning", [], [])
    plan, verdict = story.plan, story.verdict
    if plan.left_out and not plan.optimal:
        verdict = f"On a first schedule: {verdict}"
    quarters = [spend_listing(by_quarter(plan.spend), results.currency)] if plan.spend.height else []
    charts = spend_charts(plan.spend, results.currency) or spend_charts(by_quarter(plan.spend), results.currency)
    return Digest(verdict, "good" if story.is_good_news else "error", quarters, charts)
