"""Whether a condition holds for a request, and which of its tests made it so."""

import operator
from dataclasses import dataclass
from typing import Any

from openwop_host.engine.policy.fields import decimal_of, fold, is_empty, worth
from openwop_host.engine.policy.lookups import Lookups, Party
from openwop_host.engine.policy.model import REQUESTER, Condition, Field, Policy, Test
from openwop_host.engine.values import Json

_ORDERINGS = {"under": operator.lt, "atMost": operator.le, "over": operator.gt, "atLeast": operator.ge}


@dataclass
class Facts:
    policy: Policy
    values: Json  # valid ones
    requester: Party | None
    lookups: Lookups

    def grounds(self, condition: Condition, *, in_doubt: bool) -> list[Test] | None:
        """The tests by which it holds, or None if it does not. `in_doubt` is the answer of a test that cannot tell."""
        found = []
        for test in condition.tests:
            passes = self.passes(test)
            if not (in_doubt if passes is None else passes):
                return None
            is_blank = test.field != REQUESTER and is_empty(self.values.get(test.field))
            found.append(Test(test.field, "empty", True) if is_blank else test)
        for alternative in condition.alternatives:
            if (more := self.grounds(alternative, in_doubt=in_doubt)) is not None:
                return found + more
        return None if condition.alternatives else found

    def passes(self, test: Test) -> bool | None:
        """None when it cannot tell: the field is empty, or a ref that might have settled it names nothing."""
        field, value = self.policy.fields.get(test.field), self.values.get(test.field)
        if test.op == "empty":
            return is_empty(value) == test.wanted
        if field and is_empty(value):
            return None
        wanted = test.wanted if test.op == "in" else [test.wanted]
        if not field or field.type == "person":
            person = self.lookups.find(str(value)) if field else self.requester
            parties = [self.lookups.find(ref) for ref in wanted]
            among = bool(person and self.lookups.holds(person, [*filter(None, parties)]))
            if not among and not (person and all(parties)):
                return None
        elif test.op in _ORDERINGS:
            return _ORDERINGS[test.op](_compared(field, value), test.wanted)
        else:
            among = _compared(field, value) in (fold(each) if isinstance(each, str) else each for each in wanted)
        return among != (test.op == "isNot")


def _compared(field: Field, value: Any) -> Any:
    if field.type == "money":
        return worth(field, value).copy_abs()  # a large credit note needs the same people as a large invoice
    return decimal_of(value) if field.type == "number" else fold(value) if isinstance(value, str) else value
