"""The admin's pages for identity providers, and for the matches that await confirmation."""

from typing import Any

from allauth.mfa import admin as mfa_admin
from anyascii import anyascii
from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html_join
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from identity.admin.base import ActionAdmin, Pages, action, actor
from identity.admin.display import copyable, link, links, url
from identity.models import Account
from identity.sso import links as linking
from identity.sso import providers
from identity.sso.models import Identity, Provider

admin.site.unregister(mfa_admin.Authenticator)  # its page would show secrets and leave no audit entry

_OWN_FIELDS = {"saml": ["metadata", "sign_in_url", "certificates"], "oidc": ["client_id", "client_secret"]}


class ProviderForm(forms.ModelForm):
    metadata = forms.CharField(
        label=_("Metadata XML"),
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text=_("Paste the provider's metadata to fill in the issuer, the sign-in URL and the certificates."),
    )
    client_secret = forms.CharField(
        label=_("Client secret"),
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("Never shown again. Leave it empty to keep the stored one."),
    )

    same_directory = forms.BooleanField(
        label=_("A changed issuer is still the same directory"),
        required=False,
        help_text=_("Tick this to correct the issuer and keep everyone linked. For another directory, add a provider."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["issuer"].required = False
        if "key" in self.fields:
            self.fields["key"].required = False
            self.fields["key"].help_text = _("Part of our addresses, and never changed. Empty uses the label.")

    def clean(self) -> None:
        super().clean()
        if self.cleaned_data.get("key") == "" and (label := self.cleaned_data.get("label")):
            self.cleaned_data["key"] = slugify(anyascii(label))[:50].strip("-_")

    def clean_client_secret(self) -> str:
        return str(self.cleaned_data["client_secret"] or self.instance.client_secret)

    def _post_clean(self) -> None:
        try:
            if self.cleaned_data.get("metadata"):
                from identity.sso import saml

                self.cleaned_data |= saml.read_metadata(self.cleaned_data["metadata"])
            super()._post_clean()  # type: ignore[misc]
            if not self.errors:
                providers.check(self.instance, same_directory=self.cleaned_data["same_directory"])
        except ValidationError as error:
            self.add_error(None, error)


@admin.register(Provider)
class ProviderAdmin(ActionAdmin):
    form = ProviderForm
    list_display = ["label", "protocol", "issuer", "enabled"]
    actions_detail = ["test"]
    empty_text = _("Until there is one, people sign in with a password.")

    def get_fieldsets(self, request: HttpRequest, obj: Provider | None = None) -> Any:
        protocols = [obj.protocol] if obj else _OWN_FIELDS  # the stylesheet hides the one that is not chosen
        linked = ["same_directory"] if obj and obj.identities.exists() else []
        return [
            (None, {"fields": ["label", "key", "protocol", "enabled", "our_addresses"]}),
            (_("From the provider"), {"fields": ["issuer", *linked]}),
            *((None, {"fields": _OWN_FIELDS[each], "classes": [f"for-{each}"]}) for each in protocols),
            (_("New people"), {"fields": ["creates_people", "allowed_domains"]}),
            (_("Attributes"), {"fields": ["key_attribute", "email_attribute", "name_attribute"]}),
        ]

    @action(_("Test"))
    def test(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return redirect("sso_test", self.row(request, object_id).key)

    def get_readonly_fields(self, request: HttpRequest, obj: Provider | None = None) -> list[str]:
        return ["our_addresses", *(["key", "protocol"] if obj else [])]

    @admin.display(description=_("Give these to the provider"))
    def our_addresses(self, provider: Provider) -> str:
        shown = provider if provider.pk else Provider(key="KEY")
        rows = [
            ("saml", _("Entity ID and metadata URL"), "metadata"),
            ("saml", _("Reply (ACS) URL"), "acs"),
            ("oidc", _("Redirect URI"), "callback"),
            ("", _("Sign-on URL"), "begin"),
        ]
        # Until the provider is saved, its protocol is whichever the form has chosen.
        lines = (
            (protocol, text, copyable(shown.our_url(page)) if provider.pk else shown.our_url(page))
            for protocol, text, page in rows
            if not provider.pk or protocol in ("", provider.protocol)
        )
        return format_html_join("", '<p class="for-{}">{}:<br>{}</p>', lines)

    def save_model(self, request: HttpRequest, obj: Provider, form: forms.ModelForm, change: bool) -> None:
        providers.save(actor=actor(request), provider=obj, same_directory=form.cleaned_data["same_directory"])


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("pending", _("Awaits confirmation")), ("linked", _("Linked"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Identity]) -> QuerySet[Identity]:
        return queryset.filter(account__isnull=self.value() == "pending") if self.value() else queryset


@admin.register(Identity)
class IdentityAdmin(Pages):
    list_display = ["email", "name", "provider", "key", "person", "provisioned", "denied_at"]
    list_display_links = None
    list_filter = [StateFilter, "provider"]
    list_select_related = ["provider", "account"]
    search_fields = ["email", "name", "=key"]
    actions = ["confirm_matches"]
    empty_text = _("Nobody has come through an identity provider yet.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Identity]:
        match = Account.objects.filter(email=OuterRef("email")).values("pk")
        rows: QuerySet[Identity] = super().get_queryset(request).annotate(match_id=Subquery(match))
        return rows

    @admin.display(description=_("Account"))
    def person(self, identity: Any) -> Any:
        if identity.account:
            return links([identity.account])
        text = _("Awaits confirmation")
        return link(url("person", "change", identity.match_id), text) if identity.match_id else text

    @action(_("Confirm the matches"))
    def confirm_matches(self, request: HttpRequest, queryset: QuerySet[Identity]) -> HttpResponse:
        pending = queryset.filter(account=None)

        def confirm_all() -> None:
            for identity in pending:
                linking.confirm(actor=actor(request), identity=identity)

        return self.confirm(
            request,
            confirm_all,
            rows=pending,
            title=_("Confirm these matches?"),
            text=_(
                "Each identity gets the account that has its email, with that account's groups, roles and history. "
                "An account whose identity has left the directory is deactivated."
            ),
            button=_("Confirm"),
            done=_("The matches are confirmed."),
        )
