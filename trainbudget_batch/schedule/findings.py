"""What an allocation has to tell beside its tables. output/allocation/findings.py has the words for each kind."""

from typing import Any


class Finding:
    def __init__(self, kind: str, **values: Any) -> None:
        """`name`, `field`, `value` and `where` among the values also say where a warning belongs."""
        self.kind = kind
        self.values = values
