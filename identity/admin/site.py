"""The admin site's front page, menu and ways in."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse, reverse_lazy
from django.utils.translation import gettext_lazy as _
from django.views.generic import RedirectView

from identity.admin import pickers


def menu_item(model: str, title: Any, icon: str, summary: Any) -> dict[str, Any]:
    """`model` is spelt as in the admin's URL names, such as identity_person."""
    return {"title": title, "icon": icon, "summary": summary, "link": reverse_lazy(f"admin:{model}_changelist")}


# The menu and the front page. Other packages add their sections to it.
SECTIONS: list[dict[str, Any]] = [
    {
        "title": _("People and access"),
        "items": [
            menu_item("identity_person", _("People"), "person", _("Who can sign in, with their groups and roles.")),
            menu_item("identity_group", _("Groups"), "groups", _("Teams that approvals are addressed to.")),
            menu_item("identity_role", _("Roles"), "badge", _("Duties, held directly or through a group.")),
            menu_item(
                "identity_serviceaccount",
                _("Service accounts"),
                "smart_toy",
                _("Scripts and agents that ask for approval."),
            ),
            menu_item("identity_apikey", _("API keys"), "key", _("Issue, limit and revoke keys.")),
            menu_item(
                "scim_connection", _("SCIM connections"), "sync", _("Let a directory add and remove people and groups.")
            ),
        ],
    }
]


def navigation(request: HttpRequest) -> list[dict[str, Any]]:
    return [
        {"items": [{"title": _("Back to the inbox"), "icon": "inbox", "link": settings.LOGIN_REDIRECT_URL}]},
        *SECTIONS,
    ]


def _login(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated and not request.user.is_staff:
        raise PermissionDenied
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"))


def _urls() -> list[URLPattern]:
    # These come before Django's own sign-in and password pages, which neither limit attempts nor audit.
    return [
        path("login/", _login),
        path("password_change/", RedirectView.as_view(pattern_name="account_change_password")),
        path("choices/<kind>/", admin.site.admin_view(pickers.search), name="choices"),
    ]


def set_up() -> None:
    admin.site.extra_urls = _urls  # type: ignore[attr-defined]
    admin.site.index_template = "identity/index.html"
    admin.site.index_title = _("Admin")
