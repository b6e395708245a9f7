"""Markdown from a requester, as HTML that can neither run, load nor hide anything."""

from functools import lru_cache
from urllib.parse import urlsplit

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from inbox import readable

LONGEST = 20_000  # past this, odd text can take the parser seconds
# Without these rules a picture is a link, and a link's definition stays in sight.
_PARSER = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference"])
_TAGS = {*"p br hr h3 h4 h5 h6 strong em s code pre blockquote ul ol li a table thead tbody tr th td".split()}  # noqa: SIM905
_SCHEMES = {"http", "https", "mailto"}


def _is_safe(url: str) -> bool:
    try:
        return urlsplit(url).scheme in _SCHEMES
    except ValueError:
        return False


_PARSER.validateLink = _is_safe  # type: ignore[method-assign]  # any other link stays as it was typed


def _as_typed(text: str) -> SafeString:
    return format_html("<pre>{}</pre>", readable.unmasked(text))


@lru_cache(maxsize=16)  # an open item is drawn again at each vote or message
def render(text: str) -> SafeString:
    if len(text) > LONGEST:
        return _as_typed(text)
    tokens = _PARSER.parse(readable.unmasked(text))
    if any(token.level >= _PARSER.options["maxNesting"] - 1 for token in tokens):  # the parser drops what is deeper
        return _as_typed(text)
    for token in tokens:
        if token.type.startswith("heading_"):  # below the page's own headings
            token.tag = "h3" if token.tag in ("h1", "h2") else "h4"
        for link in (child for child in token.children or () if child.type == "link_open"):
            link.attrs["title"] = link.attrs["href"]  # its text could claim any address
    html = nh3.clean(
        _PARSER.renderer.render(tokens, _PARSER.options, {}),
        tags=_TAGS,
        attributes={"a": {"href", "title"}, "ol": {"start"}},
        url_schemes=_SCHEMES,
        link_rel="noopener noreferrer nofollow",
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    return mark_safe(readable.unmasked(html))  # again, for characters that were written as entities
