"""What a row has been paid, and what it will have cost by that. Money that was paid beats hours × price."""

from trainbudget_batch.formula.tree import absolute, clamp, first_of, given, larger, smaller, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST
from trainbudget_batch.model.money.costs import COMPUTE_COST
from trainbudget_batch.model.money.storage import RECURRING_COST, STORAGE_COST, TOTAL_COST
from trainbudget_batch.model.time.scheduled import SHARE_NOT_INVOICED
from trainbudget_batch.model.work import progress
from trainbudget_batch.model.work.progress import PERCENT_DONE, SPENT_COST
from trainbudget_batch.model.work.workload import IS_MONEY_ONLY, IS_RESERVATION

CHARGES = Topic.ALLOCATION.text(
    "charges",
    "These rows of a cloud's bill are its own, as in Tags.project=base* or SubAccountName=Research. "
    "Separate several by semicolons. If blank, they are those with its name as a tag's value.",
)

OF_TIME = COMPUTE_COST + first_of(ELECTRICITY_COST, 0) + first_of(STORAGE_COST, 0) + first_of(RECURRING_COST, 0)
IS_RECURRING = IS_RESERVATION | (IS_MONEY_ONLY & (absolute(OF_TIME) > 0))
_NOT_INVOICED = when(IS_RECURRING, OF_TIME * SHARE_NOT_INVOICED)
# What was paid above the plan for its months goes to the line's one-off costs, such as a set-up fee.
_ONE_OFF = TOTAL_COST - OF_TIME
_ONE_OFF_LEFT = clamp(TOTAL_COST - _NOT_INVOICED - SPENT_COST, smaller(0, _ONE_OFF), larger(0, _ONE_OFF))
_SHOWS_PACE = (PERCENT_DONE >= progress.LEAST_PERCENT_TO_EXTRAPOLATE) & (absolute(SPENT_COST) > 0)
_WHOLE = first_of(
    when(_SHOWS_PACE, 100 * SPENT_COST / PERCENT_DONE),
    when(absolute(SPENT_COST) > absolute(TOTAL_COST), SPENT_COST, TOTAL_COST),
)
LEFT_TO_PAY = Topic.PROGRESS.step(
    "left_to_pay",
    "The row still owes this, besides the months that lack an invoice. A done or cancelled row owes nothing.",
    when(given(SPENT_COST), when(progress.IS_OVER, 0, first_of(_ONE_OFF_LEFT, _WHOLE - SPENT_COST))),
    display=Display.MONEY,
)
progress.COST_BY_PAYMENTS.define(SPENT_COST + LEFT_TO_PAY + first_of(when(~progress.IS_OVER, _NOT_INVOICED), 0))
SHARE_PAID = when(absolute(progress.COST_BY_PAYMENTS) > 0, clamp(SPENT_COST / progress.COST_BY_PAYMENTS, 0, 1))
