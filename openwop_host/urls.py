"""The pages. `api_urls` has the paths that answer in JSON."""

from django.conf import settings
from django.contrib import admin
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

pages: list[URLPattern | URLResolver] = [
    path("inbox/", include("inbox.audit.urls")),
    path("inbox/", include("inbox.fields.urls")),
    path("inbox/", include("inbox.notifications.urls")),
    path("inbox/", include("inbox.reports.urls")),
    path("inbox/", include("inbox.requests.urls")),
    path("inbox/", include("inbox.urls")),
    path("", RedirectView.as_view(pattern_name="inbox:list")),
    path("docs/api/", include("inbox.api.docs")),
    path("scim/v2/", include("identity.scim.urls")),
    path("accounts/", include("identity.sso.urls")),
    path("accounts/", include("identity.urls")),
    path("admin/policy/", include("inbox.policy_editor.urls")),
    path("admin/", admin.site.urls),
]
urlpatterns = [path(f"{settings.INBOX_PATH_PREFIX}/".removeprefix("/"), include(pages))]

handler500 = "openwop_host.api.errors.failed_page"
