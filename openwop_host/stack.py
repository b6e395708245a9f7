"""Keeps deep calls, such as a form's widgets inside a page's templates, from going to the kernel for memory.

CPython holds a thread's frames in blocks of 16 KB. It maps a new block for the call that passes the end of one, and
unmaps it when that call returns, so a loop at that depth pays two system calls and a page fault on every turn.
"""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
# A block is doubled until its first frame fits, so a frame of 256 KB gets 512. What is never used costs nothing.
FRAME_WORDS = 2**15


def with_room(work: Callable[[], T]) -> T:
    """Calls `work` with one large block for its frames. Use it around all that a thread does."""
    return work()


with_room.__code__ = with_room.__code__.replace(co_stacksize=FRAME_WORDS)
