from enum import IntEnum


class Exit(IntEnum):
    """From 10 up, so that they stand apart from the usual codes of a command that was run."""

    APPROVED = 0
    USAGE = 2
    REJECTED = 10
    CHANGES_REQUESTED = 11
    TIMED_OUT = 12
    WITHDRAWN = 13
    PENDING = 14
    FAILED = 15
    ALREADY_USED = 16
    UNUSABLE = 17
    NOT_COVERED = 18
    ERROR = 20
