"""The API reference: the OpenAPI document as a page."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe
from markdown_it import MarkdownIt

from openwop_host.api import openapi
from openwop_host.engine.values import Json

_MARKDOWN = MarkdownIt("zero").enable("backticks")  # it escapes everything else


class Field(NamedTuple):
    name: str
    kind: str
    schema: str  # the name of the shared schema that it is, or holds a list of
    rules: list[str]
    about: SafeString
    required: bool
    place: str = ""


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    document = openapi.document()
    sections: dict[str, list[Json]] = {tag["name"]: [] for tag in document["tags"]}
    for route, methods in document["paths"].items():
        for method, operation in methods.items():
            sections[operation["tags"][0]].append(_operation(method, route, operation))
    schemas = {name: _shape(schema) for name, schema in sorted(document["components"]["schemas"].items())}
    context = {"about": _prose(document["info"]), "sections": sections, "schemas": schemas}
    return render(request, "reference/page.html", context)


def _operation(method: str, route: str, operation: Json) -> Json:
    bodies = operation.get("requestBody", {}).get("content", {})
    body: Json = next(iter(bodies.values()), {})
    replies = [
        {
            "status": status,
            "about": _prose(reply),
            "shape": [row for content in reply.get("content", {}).values() for row in _shape(content["schema"])],
        }
        for status, reply in operation["responses"].items()
    ]
    return {
        "id": operation["operationId"],
        "method": method,
        "path": route,
        "summary": operation["summary"],
        "about": _prose(operation),
        "scopes": [choice["apiKey"] for choice in operation["security"]],
        "parameters": [
            _field(each["name"], each["schema"], each["required"])._replace(about=_prose(each), place=each["in"])
            for each in operation["parameters"]
        ],
        "media_types": list(bodies),
        "body": _shape(body.get("schema", {})),
        "example": json.dumps(body["example"], indent=2) if "example" in body else "",
        "replies": [reply for reply in replies if reply["status"] < "400"],
        "errors": [reply for reply in replies if reply["status"] >= "400"],
    }


def _prose(part: Json) -> SafeString:
    return mark_safe(_MARKDOWN.renderInline(part.get("description", "")))


def _shape(schema: Json) -> list[Field]:
    return list(_members(schema)) or ([_field("", schema, False)] if schema else [])


def _members(schema: Json, prefix: str = "") -> Iterator[Field]:
    """Nested members are flattened to paths, which fit a phone at any depth."""
    for name, member in schema.get("properties", {}).items():
        yield _field(prefix + name, member, name in schema.get("required", ()))
        for choice in member.get("anyOf", [member]):
            yield from _members(choice, f"{prefix}{name}.")
            yield from _members(choice.get("items", {}), f"{prefix}{name}[].")


def _field(name: str, schema: Json, required: bool) -> Field:
    first = schema.get("anyOf", [schema])[0]
    shared = first.get("items", first).get("$ref", "").rpartition("/")[2]
    return Field(name, _kind(schema), shared, list(_rules(schema)), _prose(schema), required)


def _kind(schema: Json) -> str:
    if "anyOf" in schema:
        return " | ".join(map(_kind, schema["anyOf"]))
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "items" in schema:
        item = _kind(schema["items"])
        return f"({item})[]" if "|" in item else f"{item}[]"
    kind = schema.get("format") or schema.get("type", "any")
    return kind if isinstance(kind, str) else " | ".join(kind)


def _rules(schema: Json) -> Iterator[str]:
    wording = {
        "minimum": _("at least %s"),
        "maximum": _("at most %s"),
        "maxLength": _("up to %s characters"),
        "maxItems": _("up to %s items"),
        "pattern": _("matches %s"),
        "default": _("%s by default"),
    }
    return (text % schema[rule] for rule, text in wording.items() if rule in schema)


urlpatterns = [path("", page, name="api-reference")]
