"""Who exists and what they hold. Change these rows through `identity.actions`, which audits."""

import secrets
from collections.abc import Collection
from functools import cached_property
from typing import Any, ClassVar

from django.contrib.auth import models as auth
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q
from django.utils.crypto import salted_hmac
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from identity import directory, emails
from identity.folding import fold

BUILT_IN_ROLES = {"admin": "Admin", "approver": "Approver", "auditor": "Auditor"}

validate_key = RegexValidator(
    r"^[a-z0-9][a-z0-9._-]*\Z", "Use lower-case letters, digits, dots, hyphens and underscores."
)


def new_subject_id() -> str:
    return secrets.token_hex(12)


def folded_name(name: str, key: str | None) -> str:
    """`key` is an email, a service's name, or the key of a group or role."""
    return fold(f"{name}\n{key}")


class FoldedName(models.TextField):
    """Follows `save` and `bulk_create`. An UPDATE of a name or an email must set it too."""

    def pre_save(self, model_instance: Any, add: bool) -> str:
        return folded_name(model_instance.name, model_instance.email or model_instance.service_name)

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.TextField", args, kwargs  # the column is the same


class AccountManager(BaseUserManager["Account"]):
    def get_by_natural_key(self, username: str | None) -> "Account":
        if person := self.with_email(username or ""):
            return person
        raise Account.DoesNotExist

    def with_email(self, email: str) -> "Account | None":
        """However its letters and its domain are spelt."""
        return next(filter(None, (self.filter(email=spelling).first() for spelling in emails.spellings(email))), None)


class Account(AbstractBaseUser, auth.PermissionsMixin):
    """A person or a service. Never deleted, only deactivated: votes and audit entries point here."""

    class Kind(models.TextChoices):
        PERSON = "person"
        SERVICE = "service"

    kind = models.CharField(max_length=8, choices=Kind, default=Kind.PERSON, editable=False)
    subject_id = models.CharField(max_length=64, unique=True, default=new_subject_id, editable=False)
    email = emails.Field(unique=True, null=True)  # empty values would clash
    service_name = models.CharField(max_length=100, unique=True, null=True, validators=[validate_key])  # noqa: DJ001
    name = models.CharField(max_length=200, blank=True)
    folded = FoldedName(db_default="", editable=False)
    manager = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="reports", limit_choices_to={"kind": Kind.PERSON}
    )
    is_active = models.BooleanField("active", default=True)
    time_zone = models.CharField(max_length=64, blank=True, editable=False)
    times_deactivated = models.PositiveIntegerField(default=0, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    standing_requesters = models.ManyToManyField(
        "self",
        symmetrical=False,
        blank=True,
        related_name="+",
        limit_choices_to={"kind": Kind.PERSON},
        help_text="People who count as requesters of all this service's runs, and so cannot approve them.",
    )
    must_name_requester = models.BooleanField(
        default=False, help_text="Refuse this service's runs unless their inputs carry requestedBy."
    )

    objects: ClassVar[AccountManager] = AccountManager()
    USERNAME_FIELD = "email"
    is_superuser = False  # not a column: Django and guardian would grant one everything

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="account_is_person_or_service",
                condition=Q(kind="person", email__isnull=False, service_name__isnull=True)
                | Q(kind="service", email__isnull=True, service_name__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return self.member.label

    def save(self, *, update_fields: Any = None, **options: Any) -> None:
        if update_fields and {"name", "email", "service_name"} & {*update_fields}:
            update_fields = [*update_fields, "folded"]
        super().save(update_fields=update_fields, **options)

    def validate_unique(self, exclude: Collection[str] | None = None) -> None:
        super().validate_unique(exclude)
        if self.email and "email" not in (exclude or ()):
            same = Account.objects.with_email(self.email)
            if same and same.pk != self.pk:
                raise ValidationError({"email": self.unique_error_message(Account, ["email"])})

    @property
    def member(self) -> directory.Member:
        return directory.Member(self.pk, self.subject_id, self.email, self.service_name, self.name)

    @property
    def ref(self) -> str:
        return self.member.ref

    def _get_session_auth_hash(self, secret: str | None = None) -> str:
        # Django ends a session whose hash differs, so no sign-in outlives a new password or a deactivation.
        state = f"{self.password}:{self.times_deactivated}"
        return salted_hmac("identity.Account.session", state, secret=secret, algorithm="sha256").hexdigest()

    @cached_property
    def is_staff(self) -> bool:
        """The role `admin` alone opens the admin site."""
        return directory.holds_role(self.pk, "admin")

    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return self.is_staff if obj is None else super().has_perm(perm, obj)

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class Person(Account):
    class Meta:
        proxy = True
        verbose_name_plural = "people"


class ServiceAccount(Account):
    class Meta:
        proxy = True


class Keyed(models.Model):
    """Something that workflows name by a key, which never changes and is never used again."""

    ref_kind: ClassVar[directory.Kind]

    key = models.CharField(max_length=100, unique=True, validators=[validate_key])
    label = models.CharField(max_length=200)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.label

    @property
    def ref(self) -> str:
        return f"{self.ref_kind}:{self.key}"


class Group(Keyed, auth.Group):
    """Extends Django's group, which guardian grants to. The inherited `name` repeats the key."""

    ref_kind = "group"

    group_ptr = models.OneToOneField(
        auth.Group, models.CASCADE, parent_link=True, primary_key=True, related_name="details"
    )

    class Meta:
        ordering = ["key"]


class Role(Keyed):
    ref_kind = "role"

    class Meta:
        ordering = ["key"]
        permissions = [("hold_role", "Holds the role")]


class RoleUserGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Role, models.CASCADE, related_name="user_grants")


class RoleGroupGrant(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Role, models.CASCADE, related_name="group_grants")


class RetiredRef(models.Model):
    """The ref of a deleted group or role. A new one with that key would inherit its workflows' approvals."""

    ref = models.CharField(max_length=110, primary_key=True)


class Cover(models.Model):
    """Between two moments, the deputy may vote wherever the absent person could. Change it through `identity.cover`."""

    absent = models.ForeignKey(Account, models.PROTECT, related_name="covers_received")
    deputy = models.ForeignKey(Account, models.PROTECT, related_name="covers_given")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(db_index=True)


class ApiKey(models.Model):
    owner = models.ForeignKey(Account, models.PROTECT, related_name="api_keys")
    label = models.CharField(max_length=200, blank=True)
    prefix = models.CharField(max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scopes = models.TextField(help_text="Separated by spaces.")
    workflows = models.TextField(blank=True, help_text="Workflow ids separated by spaces. Empty means all.")
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, editable=False, help_text="To within five minutes.")
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.prefix}…"

    @property
    def ref(self) -> str:
        return f"key:{self.pk}"


class PasswordLink(models.Model):
    """A person's one outstanding set-password link. Only the digest of its token is kept."""

    person = models.OneToOneField(Account, models.CASCADE, primary_key=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Link for {self.person}"


# Repeating it in a query tells the planner that the index has the rows.
IS_REROUTING = models.Q(action="gate.reassigned") | models.Q(action="gate.escalated")


class AuditEntry(models.Model):
    """Written by `identity.audit.record`, in the transaction of the change that it describes."""

    at = models.DateTimeField()
    actor = models.ForeignKey(Account, models.PROTECT, null=True, related_name="+", db_index=False)
    action = models.CharField(max_length=64)
    target = models.CharField(max_length=300)
    details = models.TextField(help_text="A JSON object.")

    class Meta:
        verbose_name_plural = "audit entries"
        # Partial, so that no vote writes to them.
        indexes = [
            models.Index(fields=["id"], condition=models.Q(action="person.changed"), name="entry_person_changed"),
            models.Index(fields=["target"], condition=IS_REROUTING, name="entry_reroutings"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.target}"
