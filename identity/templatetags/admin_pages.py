from typing import Any

from django import template

register = template.Library()


@register.simple_tag(takes_context=True)
def page_url(context: Any, name: str, number: int) -> str:
    """`querystring`, for a parameter whose name is a variable. A section of that name is scrolled to."""
    query = context["request"].GET.copy()
    query[name or "page"] = number
    return f"?{query.urlencode()}#{name or 'page'}"
