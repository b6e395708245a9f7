"""The picker and the money field, as a form without JavaScript sends them."""

from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from django import forms
from django.http import QueryDict
from django.utils.http import urlencode
from hypothesis import given, settings
from hypothesis import strategies as st

from identity import actions
from identity.models import Account
from inbox.fields import names
from inbox.fields.money import MoneyField, local_currency, read_amount
from inbox.fields.picker import PickerField


def filled(field, **data):
    form = forms.Form(QueryDict(urlencode({key.replace("__", "-"): value for key, value in data.items()}, doseq=True)))
    form.fields["it"] = field
    form.is_valid()
    return form


def drawn(form):
    return " ".join(str(form["it"]).split())


@pytest.mark.parametrize(
    ("typed", "currency", "value"),
    [
        *((typed, "EUR", "1250.50") for typed in ("1,250.50", "1.250,50", "1 250,50", "1'250.50", "1250,50")),
        *((typed, "EUR", "1250.50") for typed in ("€1,250.50", "1.250,50 eur", "1\u202f250,50\xa0€", "1250.500")),
        ("1.250.000", "EUR", "1250000"),
        ("12,34,567.80", "INR", "1234567.80"),
        ("12.500", "JPY", "12500"),
        ("0.125", "KWD", "0.125"),
        (",5", "EUR", "0.5"),
        ("$20", "CAD", "20"),
    ],
)
def test_an_amount_is_read_as_it_was_meant(typed, currency, value):
    form = filled(MoneyField(), it_value=typed, it_currency=currency)
    assert form.cleaned_data == {"it": {"value": value, "currency": currency}}


@pytest.mark.parametrize(
    ("typed", "currency", "said"),
    [
        ("12.500", "EUR", "Does 12.500 mean 12500 or 12.50?"),
        ("1,250", "USD", "Does 1,250 mean 1250 or 1.25?"),
        ("-50", "EUR", "cannot be negative"),
        ("€-50", "EUR", "cannot be negative"),
        ("50", "EURO", "“EURO” is not on the list"),
        ("$50", "EUR", "“$” is not EUR"),
        ("5k", "EUR", "“k” is not EUR"),
        ("10.5", "JPY", "JPY has no decimals"),
        ("1250.505", "EUR", "EUR has 2 decimal places"),
        ("9" * 31, "EUR", "too many digits"),
        *((typed, "EUR", "Enter a number") for typed in ("1,25,0", "1.2.3", "12 50", "1e5", "lots", ".", "1,250.5,0")),
    ],
)
def test_a_doubtful_amount_is_questioned_or_refused(typed, currency, said):
    form = filled(MoneyField(), it_value=typed, it_currency=currency)
    assert said in form.errors["it"][0]
    assert f'value="{typed}"' in drawn(form)


@pytest.mark.parametrize(("meant", "value"), [("12500", "12500"), ("12.5050", None), ("12.50", "12.50")])
def test_the_answer_to_the_question_counts_only_for_what_is_typed(meant, value):
    form = filled(MoneyField(), it_value="12.500", it_currency="KWD", it_meant=meant)
    assert form.cleaned_data.get("it", {}).get("value") == value


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.integers(0, 10**12), st.sampled_from(["en_US", "de_DE", "fr_FR", "en_IN", "pt_BR", "sv_SE"]))
def test_every_country_s_way_to_write_cents_is_read(cents, locale):
    amount = Decimal(cents).scaleb(-2)
    written = format_decimal(amount, "#,##,##0.00" if locale == "en_IN" else "#,##0.00", locale)
    assert read_amount(written, "EUR") == f"{amount:f}"


@pytest.mark.parametrize(("language", "currency"), [("en-GB,en", "GBP"), ("de", "EUR"), ("*", "USD"), ("", "USD")])
def test_the_currency_starts_as_the_browser_s(rf, language, currency):
    assert local_currency(rf.get("/", headers={"Accept-Language": language})) == currency


@pytest.fixture
def namesakes(cast):
    for email, name in (("zoe", "Zoë Sørensen"), ("kim1", "Kim Lee"), ("kim2", "Kim Lee")):
        actions.create_person(actor=None, email=f"{email}@example.com", name=name)


def refs(form):
    return [named.ref for named in form.cleaned_data["it"]]


def test_whole_names_emails_and_refs_are_taken(namesakes):
    form = filled(PickerField(), it=["role:controller", 'zoe  sorensen, FINANCE; "Lee, Kim" <Kim2@example.com>'])
    assert refs(form) == ["role:controller", "user:zoe@example.com", "group:finance", "user:kim2@example.com"]


@pytest.mark.parametrize("typed", ["Kim Lee", "lee"])
def test_a_part_of_a_name_or_a_shared_one_is_asked_about(namesakes, typed):
    asked = filled(PickerField(), it=f"Clerk, {typed}")
    assert asked.errors["it"] == [f"Which “{typed}” did you mean?"]
    assert 'value="user:clerk@example.com" checked' in drawn(asked)
    assert 'name="it-meant" value="user:kim2@example.com"' in drawn(asked)
    assert refs(filled(PickerField(), it=typed, it__meant="user:kim2@example.com")) == ["user:kim2@example.com"]


def test_only_active_people_of_the_wanted_kind_can_be_chosen(cast):
    cast.analyst.is_active = False
    cast.analyst.save()
    for typed in ("Analyst", cast.analyst.ref, "group:finance", "billing", cast.clerk.ref, "a\0@b", "<b>"):
        form = filled(PickerField(kinds=["user"], multiple=False, without=[cast.clerk.ref]), it=typed)
        assert form.errors
        assert " checked" not in drawn(form)


def test_suggestions_ignore_accents_and_order_and_need_a_sign_in(namesakes, cast, client):
    url = "/inbox/names/?kind=user&kind=service&q="
    assert client.get(url + "zoe").status_code == 302
    client.force_login(cast.clerk)
    assert [found["label"] for found in client.get(url + "soren zoe").json()["results"]] == ["Zoë Sørensen"]
    assert client.get(url + "billing").json() == {"results": [], "note": "No match."}
    assert client.get(url + "example").json()["note"] == "Keep typing to see others."


def test_an_index_for_one_text_suggests_what_the_whole_index_would(namesakes, monkeypatch):
    odd = {"ivan": "IVAN O'Neil", "strasse": "Jörg Straße", "yamada": "山田 太郎", "plain": "100% Al_an"}
    actions.create_people(actor=None, people=[Account(email=f"{key}@example.com", name=odd[key]) for key in odd])
    everyone = names.Index(["user"])
    for typed in ("ivan", "o\u2019neil, Ív", "STRASSE jorg", "太郎", "0%", "l_a", "example plain", "zoë", "e"):
        assert names.Index(["user"], only_for=typed).like(typed, 50) == everyone.like(typed, 50) != []
    monkeypatch.setattr(names, "LIKELIEST", 3)
    for typed in ("e", "a", "l", "k", "example"):
        assert names.Index(["user"], only_for=typed).like(typed, 3) == everyone.like(typed, 3)


def test_people_are_found_by_the_name_and_email_that_they_have_now(cast):
    def found(typed):
        return [each.id for each in names.Index(["user"], only_for=typed).like(typed)]

    actions.update_person(actor=None, person=cast.clerk, email="emile@example.com", name="Émile Zola")
    actions.rename_people(actor=None, names={cast.analyst: "Åsa Berg"})
    assert (found("zola emile@"), found("asa analyst@"), found("clerk")) == ([cast.clerk.pk], [cast.analyst.pk], [])
