"""Ask people for approval, and use it once."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openwop_inbox_client.client import AsyncInbox as AsyncInbox
    from openwop_inbox_client.client import Inbox as Inbox
    from openwop_inbox_client.decorator import gated as gated
    from openwop_inbox_client.errors import AlreadyUsed as AlreadyUsed
    from openwop_inbox_client.errors import ApiError as ApiError
    from openwop_inbox_client.errors import BadReceipt as BadReceipt
    from openwop_inbox_client.errors import InboxError as InboxError
    from openwop_inbox_client.errors import NotApproved as NotApproved
    from openwop_inbox_client.errors import Pending as Pending
    from openwop_inbox_client.errors import Refused as Refused
    from openwop_inbox_client.errors import Unreachable as Unreachable
    from openwop_inbox_client.errors import Unusable as Unusable
    from openwop_inbox_client.models import Question as Question
    from openwop_inbox_client.models import Request as Request
    from openwop_inbox_client.receipts import verify as verify
else:
    # Loaded on first use, so that the command starts quickly.
    _MODULES = {
        "client": "AsyncInbox Inbox",
        "decorator": "gated",
        "errors": "AlreadyUsed ApiError BadReceipt InboxError NotApproved Pending Refused Unreachable Unusable",
        "models": "Question Request",
        "receipts": "verify",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
