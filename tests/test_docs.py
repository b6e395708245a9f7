"""Every link between the pages leads somewhere."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = [page for folder in (".", "docs", "client", "soak", "tests") for page in ROOT.glob(f"{folder}/*.md")]


def tokens(page):
    return MarkdownIt("js-default").parse(page.read_text())


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    found = [urlsplit(link) for token in inline if (link := token.attrGet("href") or token.attrGet("src"))]
    return [((page.parent / url.path).resolve() if url.path else page, url.fragment) for url in found if not url.scheme]


def anchors(page):
    """As GitHub makes them."""
    parsed = tokens(page)
    headings = [parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_exists():
    known = {page: anchors(page) for page in PAGES}
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in known[target])
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) - {target for target, _ in links(ROOT / "README.md")} == set()
