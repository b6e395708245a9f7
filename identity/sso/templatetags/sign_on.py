from django import template
from django.conf import settings
from django.db.models import QuerySet

from identity.sso.models import Provider

register = template.Library()


@register.simple_tag
def mail_is_on() -> bool:
    return bool(settings.INBOX_MAIL_IS_ON)


@register.simple_tag
def identity_providers() -> QuerySet[Provider]:
    return Provider.objects.filter(enabled=True)


@register.simple_tag
def passwords_are_on() -> bool:
    return bool(settings.INBOX_PASSWORD_SIGN_IN)
