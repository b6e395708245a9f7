"""Markdown from a requester, as HTML that can neither run, load nor hide anything."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from inbox import readable
from inbox.item import code

PIECE = 10_000  # characters that are parsed together; the time for odd text grows faster than its length
PAGE = 4 * PIECE
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
# Without these rules a picture is a link, and a link's definition stays in sight.
_PARSER = MarkdownIt(
    "js-default", {"breaks": True, "highlight": lambda text, name, _: code.coloured(text, name)}
).disable(["image", "reference"])
_TAGS = {*"p br hr h3 h4 h5 h6 strong em s code pre span blockquote ul ol li a table thead tbody tr th td".split()}  # noqa: SIM905
_SCHEMES = {"http", "https", "mailto"}


def _is_safe(url: str) -> bool:
    try:
        return urlsplit(url).scheme in _SCHEMES
    except ValueError:
        return False


_PARSER.validateLink = _is_safe  # type: ignore[method-assign]  # any other link stays as it was typed


def _as_typed(text: str) -> SafeString:
    return format_html("<pre>{}</pre>", readable.unmasked(text))


def page(text: str, start: int = 0) -> tuple[SafeString, int]:
    """The text from `start` for a page's length, and where that ends."""
    shown, at, fence = [], 0, ""
    while at < min(len(text), start + PAGE):
        piece, fence_after = _piece(text[at : at + PIECE], fence, is_last=at + PIECE >= len(text))
        if at + len(piece) > start:
            shown.append(render(fence + piece))
        at, fence = at + len(piece), fence_after
    return mark_safe("".join(shown)), at


def _piece(text: str, fence: str, *, is_last: bool) -> tuple[str, str]:
    """As far as a paragraph's end, or else a line's. With the line that opened the code which it ends within."""
    lines, at, cut, paragraph = text.splitlines(keepends=True), 0, (len(text), fence), None
    for line in lines if is_last else lines[:-1]:
        at += len(line)
        if (found := _FENCE.match(line)) and not fence:
            fence = line[:100].rstrip() + "\n"
        elif found and line.strip() == found[1] and found[1].startswith(_FENCE.findall(fence)[0]):
            fence = ""
        cut = at, fence
        paragraph = cut if not (fence or line.strip()) and at > PIECE // 2 else paragraph
    end, fence = cut if is_last else paragraph or cut
    return text[:end], fence


@lru_cache(maxsize=16)  # an open request is drawn again at each vote or message
def render(text: str) -> SafeString:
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
        attributes={"a": {"href", "title"}, "ol": {"start"}, "span": {"class"}},
        url_schemes=_SCHEMES,
        link_rel="noopener noreferrer nofollow",
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    return mark_safe(readable.unmasked(html))  # again, for characters that were written as entities
