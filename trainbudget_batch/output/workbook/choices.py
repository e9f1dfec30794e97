"""What a search chose. A cell cannot search, so a workbook holds the choice and flags a row that has changed since."""

from collections.abc import Sequence

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import choices_under
from trainbudget_batch.formula.tree import Node, Type, Variable, any_of, given, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Step, Topic

OUTDATED = "EDITED: run again"
TABLES_EDITED = Variable("tables_edited", Type.FLAG)
"""Whether a sheet that a search may look up, such as Pools, differs from the copy that was kept."""


class HeldChoices:
    def __init__(self, program: Program, wanted: Sequence[Node], inputs: Sequence[Input]) -> None:
        found = choices_under(program, wanted)
        leaves = frozenset().union(*map(program.leaves, found))
        self.edited = {f: Variable(f"edited.{f.name}", Type.FLAG) for f in inputs if f.typed.name in leaves}
        """For each input that a search rests on, whether its cell differs from the copy that was kept."""
        self.edits = [*self.edited.values(), TABLES_EDITED]
        self.program = program.with_columns(*(each.name for each in (*found, *self.edits))) if found else program
        needed = self.program.variables(wanted)
        self.variables = [each for each in found if each in needed]
        # A keyword such as auto, typed after the workbook was written, needs a new search.
        asks = [*map(given, self.variables), *(field.says_keyword for field in self.edited)]
        self.check = Step(
            "choice_check",
            label="Check of the choices",
            topic=Topic.WORKLOAD,
            formula=when(any_of(*asks) & any_of(*self.edits), OUTDATED),
            meaning="Blank until an input is edited that the chosen values rest on. A new run chooses again.",
            display=Display.TEXT,
        )
