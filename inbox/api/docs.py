"""`/docs/api/`: the OpenAPI document in Swagger UI, from the files of drf-spectacular's sidecar."""

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.urls import path
from django.views.decorators.http import require_safe

from inbox.content_policy import POLICY


@require_safe
def page(request: HttpRequest) -> HttpResponseBase:
    from drf_spectacular.views import SpectacularSwaggerView  # only here, since it takes much memory

    # Its own template has an inline script and an inline style.
    options = {"url": f"{settings.INBOX_PATH_PREFIX}/openapi.json", "template_name": "reference/page.html"}
    response = SpectacularSwaggerView.as_view(throttle_classes=[], **options)(request)
    del response["Cross-Origin-Opener-Policy"]  # loosened for OAuth, which we do not use
    response["Content-Security-Policy"] = POLICY.replace("img-src 'self'", "img-src 'self' data:")  # icons in its CSS
    return response


urlpatterns = [path("", page, name="api-reference")]
