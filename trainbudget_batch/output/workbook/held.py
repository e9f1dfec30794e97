"""What a run worked out and a cell cannot. A workbook holds it, and flags a row that has changed since."""

from collections.abc import Sequence

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import choices_under
from trainbudget_batch.formula.tree import Const, Node, Type, Variable, absolute, any_of, first_of, given, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Step, Topic
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE
from trainbudget_batch.read.files.written import CHECK_PREFIX

RUN_AGAIN = "EDITED: run again"
TABLES_EDITED = Variable("tables_edited", Type.FLAG)
"""Whether a sheet that a search may look up, such as Prices, differs from the copy that was kept."""


def row_flag(of: str, holds: Node, verdict: str = RUN_AGAIN) -> Step:
    return Step(
        f"{of}_check",
        label=CHECK_PREFIX + of,
        topic=Topic.WORKLOAD,
        formula=when(holds, verdict),
        meaning="Blank until an edit to the row needs a new run.",
        display=Display.TEXT,
    )


class HeldValues:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.columns: dict[Variable, Node] = {each: each for each in FROM_SCHEDULE if each.name in program.columns}
        """Each with the formula of its value as written."""
        self.from_ledger: dict[Variable, pl.Expr] = {}
        """Each with its value for the row at a `position`."""
        self.choices: list[Variable] = []
        """What a search chose."""

    def keep(self, name: str, node: Node) -> Node:
        """The value as it was written. One that no edit can change needs no column, and nor does a repeated one."""
        simple = self._program.simplify(node)
        if isinstance(simple, Const):
            return simple
        kept = next((each for each, other in self.columns.items() if self._program.simplify(other) is simple), None)
        kept = kept or Variable(f"kept.{name}", node.type)
        self.columns[kept] = node
        return kept

    def has_changed(self, name: str, node: Node) -> Node:
        if node.type is Type.TEXT:
            return ~first_of(node, "none").equals(self.keep(name, first_of(node, "none")))
        now = when(node, 1, 0) if node.type is Type.FLAG else first_of(node, -1)
        then = self.keep(name, now)
        # A spreadsheet's last digits may differ from the engine's.
        return absolute(now - then) > 1e-10 * (1 + absolute(then))

    def hold_choices(self, wanted: Sequence[Node], inputs: Sequence[Input]) -> Step | None:
        """Gives the check of the rows whose choices rest on an edited input."""
        found = choices_under(self.program, wanted)
        if not found:
            return None
        leaves = frozenset().union(*map(self._program.leaves, found))
        searched = [field for field in inputs if field.typed.name in leaves]
        edits = [self.has_changed(each.name, each) for f in searched for each in (f.typed, f.says_keyword)]
        self._program = self._program.with_columns(*(each.name for each in found))
        needed = self.program.variables(wanted)
        self.choices = [each for each in found if each in needed]
        self.columns |= {each: each for each in self.choices}
        # A keyword such as auto, typed after the workbook was written, needs a new search.
        asks = any_of(*map(given, self.choices), *(field.says_keyword for field in searched))
        return row_flag("choices", asks & any_of(*edits, TABLES_EDITED))

    @property
    def program(self) -> Program:
        return self._program.with_columns(*(each.name for each in (TABLES_EDITED, *self.columns, *self.from_ledger)))
