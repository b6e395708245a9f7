"""Every path that answers in JSON. `server.middleware` resolves against these, apart from the pages."""

from django.urls import re_path

from inbox.api import urls as own
from openwop_host.api import urls as protocol
from openwop_host.api.base import NoSuchOperation, NoSuchRoute
from openwop_host.api.v1 import urls as major_1

urlpatterns = [
    *protocol.urlpatterns,
    *own.urlpatterns,
    *major_1.urlpatterns,
    re_path(r"^api", NoSuchRoute.as_view()),
    re_path(r"", NoSuchOperation.as_view()),
]
