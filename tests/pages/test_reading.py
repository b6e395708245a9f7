"""Data, descriptions and files as they are read, however large."""

import html
import io
import re

import pytest
from PIL import Image

from identity import callers
from inbox import readable
from inbox.item import code, diff, markup
from openwop_host.approvals import attachments
from tests.pages.forms import show


def links(page):
    return [html.unescape(address) for address in re.findall(r'<a class="rest"[^>]*?href="(.*?)"', page.text)]


def with_file(cast, ask, name, content):
    return ask(attachments=[attachments.upload(callers.from_session(cast.service.member), name, content).id])


def test_names_read_as_words_unless_two_would_read_alike():
    names = ["unit_price", "invoiceId", "iban", "Pay to", "total", "Total", "_x"]
    expected = ["Unit price", "Invoice ID", "IBAN", "Pay to", "total", "Total", "_x"]
    assert list(readable.labels_of(names).values()) == expected


def test_a_change_is_named_as_its_field_is():
    [change] = diff.changes({"lines": [{"no": 1}]}, {"lines": [{"no": 2}]}, {"lines.no": "Invoice number"})
    assert change.place == "Lines / #1 / Invoice number"


def test_large_data_makes_a_small_page_that_hides_no_field_and_leads_to_every_row(cast, ask, signed_in):
    data = {"rows": [{"n": n, "note": "x" * 500} for n in range(1_000)], "plan": "y" * 2_000_000, "iban": "LAST"}
    clerk, seen = signed_in(cast.clerk), []
    page = show(clerk, ask(artifactData=data))
    assert len(page.content) < 150_000
    for words in ("LAST", "too large for one page", "900 more entries", "1,995,000 more characters"):
        assert words in page.text
    while True:
        seen += map(int, re.findall(r'<span class="number">(\d+)<', page.text))
        if not links(page):
            break
        page = clerk.get(links(page)[0])
    assert seen == list(range(1_000))
    for broken in ("at=9", "at=x", "at=0.0.0.0", "at=0&from=1000"):
        assert clerk.get(f"{page.request['PATH_INFO']}?version=1&{broken}").status_code == 404


def test_a_long_description_keeps_its_markdown_and_every_word():
    text = "".join(f"**word{n}**\n\n" for n in range(3_000)) + "```diff\n" + "+ added\n" * 9_000 + "```\n\n**end**"
    shown, end = "", 0
    while end < len(text):
        part, end = markup.page(text, end)
        shown += part
    assert (shown.count("<strong>"), shown.count('<span class="gi">')) == (3_001, 9_000)


@pytest.mark.parametrize("language", ["diff", "json", "python", "nonsense"])
def test_code_is_coloured_and_stays_text(language):
    shown = code.coloured('+ {"a": "<script>"}\n', language)
    assert ("<script>" in shown, "<span" in shown) == (False, language != "nonsense")


def test_a_large_plan_shows_its_beginning_in_colour_and_leads_on(cast, ask, signed_in):
    plan = (
        "Terraform will perform the following actions:\n" + '  \x1b[32m+\x1b[0m résumé = "x"\n' * 8_000 + "  - last\n"
    )
    clerk = signed_in(cast.clerk)
    pages = [show(clerk, with_file(cast, ask, "plan.txt", plan.encode()))]
    assert len(pages[0].content) < 80_000
    while links(pages[-1]):
        pages.append(clerk.get(links(pages[-1])[0]))
    assert sum(page.text.count('<span class="gi">  + résumé') for page in pages) == 8_000
    assert '<span class="gd">  - last' in pages[-1].text


def test_a_change_in_a_large_text_is_shown_briefly():
    shown = diff.marked("word " * 200_000 + "ten" + " word" * 9, "word " * 200_000 + "two" + " word" * 9)
    assert (len(shown) < 600, "ten</del>" in shown, "two</ins>" in shown) == (True, True, True)


def test_a_pdf_is_shown_as_pictures_to_those_who_may_read_it(cast, ask, signed_in):
    clerk, scan, written = signed_in(cast.clerk), Image.new("1", (200, 200), 1), io.BytesIO()
    scan.paste(0, (50, 50, 150, 150))
    scan.save(written, "PDF")
    page = show(clerk, with_file(cast, ask, "invoice.pdf", written.getvalue()))
    [address] = re.findall(r'<img src="(\S+\.png)"', clerk.get(links(page)[0]).text)
    picture = Image.open(io.BytesIO(clerk.get(address).content))
    assert (picture.width, picture.convert("L").getextrema()) == (1400, (0, 255))
    assert signed_in(cast.outsider).get(address).status_code == 404
    broken = show(clerk, with_file(cast, ask, "broken.pdf", b"%PDF-1.7"))
    assert "cannot be shown here" in clerk.get(links(broken)[0]).text
