"""Every operation of major 2 again, under /v1/. A host that lists a major promises them all."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, include, path, re_path

from openwop_host.api import urls as major_2
from openwop_host.api.base import NoSuchOperation, ProtocolView
from openwop_host.api.discovery import Discovery
from openwop_host.api.v1 import views

_absent = NoSuchOperation.as_view()


def _if_served(view: type[ProtocolView]) -> Callable[..., HttpResponseBase]:
    served = view.as_view()

    def answer(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return (served if settings.INBOX_SERVE_V1 else _absent)(request, **kwargs)

    return answer


_operations = [
    URLPattern(route.pattern, _if_served(views.twin(view)))
    for route in major_2.urlpatterns
    if issubclass(view := route.callback.view_class, ProtocolView) and view is not Discovery  # type: ignore[attr-defined]
]
_approve = re_path(rf"^runs/{major_2.RUN_ID}/approvals/{major_2.NODE_ID}\Z", _if_served(views.Approve1))
urlpatterns = [path("v1/", include([*_operations, _approve, re_path(r"", _if_served(views.twin(NoSuchOperation)))]))]
