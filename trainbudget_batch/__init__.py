"""Plans the training of language models, a spreadsheet at a time. docs/library.md is the guide.

Only the names in `__all__` are public. They load when first used, so that `trainbudget --help` answers at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from trainbudget_batch.errors import InputError, OutputError
from trainbudget_batch.version import __version__

if TYPE_CHECKING:
    from trainbudget_batch.api.batch import Allocation, Batch, allocate, run
    from trainbudget_batch.api.comparison import Diff, diff
    from trainbudget_batch.api.reference import catalog, schema
    from trainbudget_batch.api.starter import init
    from trainbudget_batch.compare.violations import Violation

__all__ = [
    "Allocation",
    "Batch",
    "Diff",
    "InputError",
    "OutputError",
    "Violation",
    "__version__",
    "allocate",
    "catalog",
    "diff",
    "init",
    "run",
    "schema",
]
_NAMES_IN = {
    "api.batch": ("Allocation", "Batch", "allocate", "run"),
    "api.comparison": ("Diff", "diff"),
    "api.reference": ("catalog", "schema"),
    "api.starter": ("init",),
    "compare.violations": ("Violation",),
}


def __getattr__(name: str) -> object:
    for module in (module for module, names in _NAMES_IN.items() if name in names):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
