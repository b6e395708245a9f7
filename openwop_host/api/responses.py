"""A JSON reply, whatever `Accept` says. DRF's own `Response` is a template response, and slower."""

from typing import Any

from django.http import HttpResponse


class Response(HttpResponse):
    """Its `data` can be changed until the view has it rendered."""

    def __init__(self, data: Any = None, status: int = 200, headers: dict[str, str] | None = None) -> None:
        super().__init__(content_type="application/json", status=status, headers=headers)
        self.data = data
