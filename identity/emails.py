"""What counts as an email address, and when two are the same."""

import unicodedata
from contextlib import suppress
from typing import Any

import idna
from django import forms
from django.core.validators import EmailValidator
from django.db import models


def tidy(email: str) -> str:
    """As it is stored."""
    return unicodedata.normalize("NFC", email.strip().lower())


def canonical(email: str) -> str:
    """The same for all spellings of one address, such as a@bücher.example and a@xn--bcher-kva.example."""
    email = tidy(email)
    if "xn--" in email:
        mailbox, at, domain = email.rpartition("@")
        with suppress(UnicodeError):
            return mailbox + at + idna.decode(domain)
    return email


def spellings(email: str) -> list[str]:
    """The ways in which this address may be stored, the one that was given first."""
    if email.isascii() and "xn--" not in email.lower():
        return [email.strip().lower()]
    found = [email.strip().lower(), tidy(email), canonical(email)]
    mailbox, at, domain = found[-1].rpartition("@")
    if not domain.isascii():
        with suppress(UnicodeError):
            found.append(mailbox + at + idna.encode(domain).decode())
    return list(dict.fromkeys(found))


class Validator(EmailValidator):
    """Django's, with the letters of any script before the @ as well (RFC 6531)."""

    def __call__(self, value: str | None) -> None:
        if value and not value.isascii():
            mailbox, at, domain = value.rpartition("@")
            letters = ("a" if unicodedata.category(each)[0] in "LM" else each for each in mailbox)
            value = "".join(letters) + at + domain
        super().__call__(value)


validate = Validator()


class FormField(forms.EmailField):
    default_validators = [validate]

    def widget_attrs(self, widget: Any) -> dict[str, Any]:
        widget.input_type = "text"  # in type="email", browsers refuse jörg@ and respell an accented domain
        return super().widget_attrs(widget) | {"inputmode": "email", "autocapitalize": "none", "spellcheck": "false"}


class Field(models.EmailField):
    default_validators = [validate]

    def formfield(self, *args: Any, **kwargs: Any) -> Any:
        return super().formfield(*args, **{"form_class": FormField, **kwargs})

    def deconstruct(self) -> Any:
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.EmailField", args, kwargs  # the column is the same
