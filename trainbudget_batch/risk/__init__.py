"""How sure a plan is. A risk is a what-if with a distribution, and the plan is worked out again for each draw."""
