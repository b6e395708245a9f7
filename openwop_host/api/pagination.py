"""Pages that go on from a signed position, which only the list that issued it accepts."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Self
from urllib.parse import urlencode

from django.conf import settings
from django.core import signing
from rest_framework.pagination import BasePagination
from rest_framework.request import Request

from openwop_host.api.operations import Number, query
from openwop_host.api.responses import Response
from openwop_host.api.shapes import listed, or_null, record, told
from openwop_host.engine.errors import invalid
from openwop_host.engine.schemas import STRING
from openwop_host.engine.values import Json

MAX_PAGE_SIZE = 100


class CursorPagination(BasePagination):
    """The form under /api/. A view reads the rows beyond `after`, and sets `next` if it cuts the page by itself."""

    size = Number("limit", 1, MAX_PAGE_SIZE, 50, f"How many to return. More counts as {MAX_PAGE_SIZE}.")
    cursor = query("cursor", STRING, "From the page before.")
    position: Callable[[Any], str] = attrgetter("id")  # of a row
    next: str | None = None

    def read(self, request: Request, list_name: str) -> Self:
        self.limit, self._path, self._signer = self.size.read(request), request.path, signing.Signer(salt=list_name)
        self._query = request.GET.dict()
        try:
            self.after = self._signer.unsign(request.GET["cursor"]) if "cursor" in request.GET else ""
        except signing.BadSignature:
            raise invalid("cursor", "was not issued by this server for this list") from None
        return self

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        found = list(queryset[: self.limit + 1])
        self.next = self.position(found[self.limit - 1]) if len(found) > self.limit else None
        return found[: self.limit]

    def get_paginated_response(self, data: list[Json]) -> Any:
        more = self.next and urlencode(self._query | {"cursor": self._signer.sign(self.next), "limit": self.limit})
        return Response({"results": data, "next": more and f"{settings.INBOX_BASE_URL}{self._path}?{more}"})

    def get_paginated_response_schema(self, schema: Json) -> Json:
        return record(results=listed(schema), next=told(or_null(STRING), "The address of the next page."))


class ProtocolPagination(CursorPagination):
    member = "runs"  # of the reply, which holds the items

    def get_paginated_response(self, data: list[Json]) -> Any:
        return Response({self.member: data} | ({"nextCursor": self._signer.sign(self.next)} if self.next else {}))

    def get_paginated_response_schema(self, schema: Json) -> Json:
        return record(
            "nextCursor", **{self.member: listed(schema)}, nextCursor=told(STRING, "Absent on the last page.")
        )
