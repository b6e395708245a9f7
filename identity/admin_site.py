"""Django's admin site, in the inbox's shell.

This is loaded before any model, and `identity.admin` needs it in order to load. So what uses those is imported late.
"""

from functools import wraps
from typing import Any

from django.contrib import admin
from django.contrib.admin import apps
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import include, path, reverse
from django.views.generic import RedirectView


class Config(apps.AdminConfig):
    default_site = "identity.admin_site.Site"


class Site(admin.AdminSite):
    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        from identity.admin import resending

        @wraps(view)
        def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            # Nothing that is stored has a NUL, and PostgreSQL refuses to look for one.
            if "\0" in request.path or any("\0" in text for _, texts in request.GET.lists() for text in texts):
                raise Http404
            return resending.once(request, lambda: view(request, *args, **kwargs))

        return super().admin_view(guarded, cacheable)

    def get_urls(self) -> list[Any]:
        """Leaves out Django's own pages. Those for sign-in and passwords neither limit attempts nor audit."""
        from identity.admin import hooks

        return [
            path("", self.admin_view(hooks.front_page), name="index"),
            path("login/", self.login, name="login"),
            path("logout/", RedirectView.as_view(pattern_name="account_logout"), name="logout"),
            path("password_change/", RedirectView.as_view(pattern_name="account_change_password")),
            *(
                path(f"{pages.opts.app_label}/{pages.opts.model_name}/", include(pages.urls))
                for pages in self._registry.values()
            ),
        ]

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        from django.contrib.auth.views import redirect_to_login

        if request.user.is_authenticated and not request.user.is_staff:
            raise PermissionDenied
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        from identity.admin import hooks

        return hooks.menu(request)
