"""The kinds of work. Each is a row of data/methods.csv, whose columns docs/programme.md explains."""

import csv
from collections.abc import Callable
from functools import cache

from trainbudget_batch.formula.tree import Const, Forward, Node, Term, Type, any_of, as_node, first_of, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.resources import shipped

PRETRAIN = "pretrain"
_TABLE = (shipped("data") / "methods.csv").read_text(encoding="utf-8")
METHODS = {row["name"]: row for row in csv.DictReader(_TABLE.splitlines())}

METHOD = Topic.WORKLOAD.choice(
    "method",
    "The kind of work sets the FLOPs, the model state and the forecast. It is pretrain if blank. "
    "GRPO, PPO, PEFT, inference, eval and the like are understood.",
    choices={name: row["also"] for name, row in METHODS.items()},
    aliases="training method|kind of work",
)
ROW_HAS_MODEL = Forward("has_model", Type.FLAG)
METHOD.used_as(first_of(METHOD.typed, when(~METHOD.absent & ROW_HAS_MODEL, PRETRAIN)))
METHOD_NAME = first_of(METHOD.typed, PRETRAIN)
"""Unlike METHOD, it is never null. So in a file without methods, all that rests on it folds to a constant."""


def methods_with(column: str, *values: str) -> tuple[str, ...]:
    return tuple(name for name, row in METHODS.items() if row[column] in values)


@cache
def is_one_of(names: tuple[str, ...]) -> Node:
    return any_of(*(METHOD_NAME.equals(name) for name in names))


def by_method(column: str, read: Callable[[str], Term] = float) -> Node:
    """A column of the table, for the scenario's method. An unknown word typed into a workbook gives null."""
    values = {value: as_node(read(value)) for value in dict.fromkeys(row[column] for row in METHODS.values())}
    formula: Node = Const(None, next(iter(values.values())).type)
    for value, node in reversed(values.items()):
        formula = when(is_one_of(methods_with(column, value)), node, formula)
    return formula


WITH_ADAPTER = methods_with("trains", "adapter")
WITH_OPTIMIZER = methods_with("trains", "all", "adapter")
WITH_ROLLOUTS = methods_with("samples", "yes")
WITH_OWN_SPEED = methods_with("needs_own_speed", "yes")
IS_PRETRAINING = METHOD_NAME.equals(PRETRAIN)
HAS_ADAPTER = is_one_of(WITH_ADAPTER)
HAS_OPTIMIZER = is_one_of(WITH_OPTIMIZER)
NEEDS_OWN_SPEED = is_one_of(WITH_OWN_SPEED)

FLOPS_PER_PARAMETER = Topic.COMPUTE.step(
    "flops_per_parameter",
    "A forward pass takes 2. A backward pass takes 4, or 2 where the weights are frozen.",
    by_method("flops"),
    label="FLOPs per parameter and token",
    display=Display.EXACT,
)
FROZEN_BYTES = Topic.MEMORY.step(
    "frozen_bytes",
    "These bytes hold weights that are not trained: "
    "the base of an adapter, a reference model, or a model that only runs.",
    by_method("frozen_bytes"),
    label="Frozen bytes per parameter",
    display=Display.EXACT,
)
