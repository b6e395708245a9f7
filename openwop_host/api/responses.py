"""A JSON reply."""

from typing import Any

from django.http import HttpResponse

from openwop_host.engine.values import encode


class Response(HttpResponse):
    """Its `data` can be changed until `finish` turns it into the body."""

    def __init__(self, data: Any = None, status: int = 200, headers: dict[str, str] | None = None) -> None:
        super().__init__(content_type="application/json", status=status, headers=headers)
        self.data = data

    def finish(self) -> None:
        if self.data is None:
            del self["Content-Type"]
        else:
            self.content = encode(self.data)
