"""What a run may cost. Others wait while it moves, so work is counted before it is done and data before it is stored.

A step of work is about what it takes to follow one name in an expression. It is counted, not timed, so that a busy
server gives the same answer as an idle one.
"""

import threading
from itertools import chain
from typing import Any

from openwop_host.engine import known, limits
from openwop_host.engine.errors import Refusal
from openwop_host.engine.values import WrittenNumber

SMALL_BYTES = 1024  # less than this is not counted: the limit on node executions bounds it
BYTES_PER_STEP = 128
_BYTES_PER_VALUE = 8
_VALUES_PER_STEP = 4


class TooMuchWork(Refusal):
    def __init__(self) -> None:
        message = f"The expressions and schemas here take more than the limit of {limits.WORK} steps of work."
        super().__init__("validation_error", message, reason="too_much_work")


class _Meter(threading.local):
    left = 2**62


_meter = _Meter()


def spend(steps: int) -> None:
    _meter.left = left = _meter.left - steps
    if left < 0:
        raise TooMuchWork


class Allowance:
    """Inside `with`, work counts against this and against those around it. What is left lasts until the next `with`."""

    __slots__ = ("_around", "_depth", "_given", "left")

    def __init__(self, steps: int = limits.WORK) -> None:
        self.left, self._depth = steps, 0

    def __enter__(self) -> None:
        self._depth += 1
        if self._depth == 1:
            self._around = _meter.left
            self._given = _meter.left = min(self.left, self._around)

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._depth:
            spent = self._given - _meter.left
            self.left, _meter.left = self.left - spent, self._around - spent


def size_of(value: Any) -> int:
    """Bytes of JSON, and more for each value, which takes many times its text in memory. 0 for what is small."""
    text, inside = known.apart(value)
    if len(text) < SMALL_BYTES and not inside:
        return 0
    return _size(text) + sum(each.once(known_size) - 1 for each in inside)


def known_size(value: known.Known) -> int:
    return _size(value.text)


def _size(text: bytes) -> int:
    return len(text) + _BYTES_PER_VALUE * sum(map(text.count, b",[{"))


def walk(value: Any) -> bool:
    """Pays for one look at every part of a value. False if it is too large or too deep to be a result.

    A value that holds the same list twice, at each of twenty levels, is small in memory and vast as JSON.
    """
    level, count, text = [value], 0, 0
    for _ in range(2 * limits.JSON_DEPTH):
        lists, objects, before = [], [], text
        for member in level:
            if (kind := type(member)) is str:
                text += len(member)
            elif kind is dict:
                objects.append(member)
            elif kind is list:
                lists.append(member)
            elif kind is WrittenNumber:
                text += len(member.text)
        below = sum(map(len, lists)) + sum(map(len, objects))
        if (count := count + below) > limits.JSON_VALUES:
            return False
        text += sum(map(len, chain.from_iterable(objects)))
        if text > limits.RESULT_SIZE:
            return False
        spend(1 + below // _VALUES_PER_STEP + (text - before) // BYTES_PER_STEP)
        if not below:
            return True
        level = [*chain.from_iterable(lists), *chain.from_iterable(map(dict.values, objects))]
    return False


def look_through(value: Any) -> None:
    """Before something that reads all of a value, such as a comparison."""
    if type(value) is str:
        spend(len(value) // BYTES_PER_STEP)
    elif type(value) in (list, dict, WrittenNumber) and not walk(value):
        raise TooMuchWork
