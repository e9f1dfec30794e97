"""Several ways to say one thing."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from trainbudget_batch.formula.tree import Const, Node, any_of, first_of, given, when
from trainbudget_batch.model.fields import Assumption, Input, Rule, differs


class OneOf:
    """A field and the inputs that may be typed instead. Its value, rules, default's rivals and diff cause follow."""

    def __init__(
        self,
        field: Input,
        others: Mapping[Input, Node],
        *,
        own: Node | None = None,
        keyword: Node | None = None,
        implies_keyword: Node | None = None,
        fallbacks: Mapping[Input, Node] | None = None,
        companions: Sequence[Input] = (),
        excludes: Sequence[Input] = (),
        may_differ: Mapping[Input, Node] | None = None,
        applies: Node | None = None,
        elsewhere: Node | None = None,
        assumed: float | None = None,
        if_missing: str = "",
        in_all_rows_or_none: bool = False,
    ) -> None:
        """
        others: each input that may be typed instead, with the value that it gives the field. Two must agree.
        own: the value that the field's own cell gives, if that is not simply what was typed.
        keyword: the value that the field's keyword gives.
        implies_keyword: the rows in which saying it in no way means the keyword.
        fallbacks: like `others`, but they count only where none of those is typed, and need not agree.
        companions: inputs that only serve one of the ways. A diff counts them in the same cause.
        excludes: inputs that make the field needless. A default on either side gives way to the other side.
        may_differ: for one of `others`, the rows in which it need not agree with an earlier way, which then wins.
        applies: the rows that have the field at all.
        elsewhere: the value in the other rows.
        assumed: the value in a file that never gives the field.
        if_missing: the error for a row that says it in no way.
        in_all_rows_or_none: a blank is an error once another row gives the field.
        """
        self.field = field
        self.ways: dict[Input, Node] = {field: field.own if own is None else own, **others}
        self.fallbacks = dict(fallbacks or {})
        self._excludes = tuple(excludes)
        implies_keyword = Const(False) if implies_keyword is None else implies_keyword
        self.members = (*self.ways, *self.fallbacks)
        self.cause = (*self.members, *companions)
        self.is_absent = ~any_of(*(~each.absent for each in self.members))
        is_typed = any_of(*(given(each.typed) for each in self.members))
        self.takes_keyword = field.says_keyword | (implies_keyword & ~is_typed)
        self.is_stated = any_of(is_typed, field.says_keyword, implies_keyword)
        self.is_unstated = ~self.is_stated if applies is None else applies & ~self.is_stated

        values = [*self.ways.values(), *self.fallbacks.values()]
        if keyword is not None:
            values.insert(1, when(self.takes_keyword, keyword))
        self.assumptions = []
        if assumed is not None:
            values.append(when(field.absent & ~self.is_stated, assumed))
            self.assumptions.append(Assumption(field, assumed, field.absent & self.is_unstated))
        field.used_as(first_of(*values) if applies is None else when(applies, first_of(*values), elsewhere))

        self._may_differ = may_differ or {}
        self.rules = [*self._conflicts()]
        if if_missing:
            self.rules.append(field.error(self.is_unstated, if_missing))
        if in_all_rows_or_none:
            # With an assumed value, only a blank in the field's own column is an oversight.
            for at, member in enumerate(self.members[: 1 if self.assumptions else None]):
                earlier_ones_are_absent = ~any_of(*(~each.absent for each in self.members[:at]))
                self.rules.append(member.is_left_blank(earlier_ones_are_absent & self.is_unstated))

    def _conflicts(self) -> Iterator[Rule]:
        for (first, value), (second, other) in combinations(self.ways.items(), 2):
            same = f"{first.name} and {second.name} say the same thing"
            must_agree = ~self.stays_beside(first, second)
            disagree = must_agree & given(first.typed) & differs(value, other)
            yield second.error(disagree, f"{same}, but come to {value} and {other}. Keep one of them.")
            if first.keyword:
                same = f"{second.name} and {first.name}: {first.keyword} say the same thing"
                yield second.error(must_agree & first.says_keyword & given(second.typed), f"{same}. Keep one of them.")

    def stays_beside(self, one: Input, other: Input) -> Node:
        """The rows in which two ways need not agree, so that neither takes the other's place."""
        return self._may_differ.get(one, self._may_differ.get(other, Const(False)))

    def beats_default_of(self, member: Input) -> set[Input]:
        """The inputs whose value in a row keeps the default of `member` out of it."""
        if member in self.ways:
            return {*self.members, *self._excludes} - {member}
        return set(self.ways) if member in self._excludes else set()

    def cleared_by(self, member: Input) -> set[Input]:
        """The inputs that an override of `member` takes the place of."""
        return set(self.ways) - {member} if member in self.ways else set()
