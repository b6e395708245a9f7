"""Draws one page of the PDF on standard input. It is run as a script, so a file that breaks PDFium ends only this.

It writes the number of pages, a line break, and the page as a PNG.
"""

import resource
import sys
from contextlib import suppress

WIDTH, TALLEST = 1400, 6000


def main(number: int) -> None:
    for limit, most in ((resource.RLIMIT_CPU, 10), (resource.RLIMIT_AS, 2**30), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError):  # macOS has no limit on address space
            resource.setrlimit(limit, (most, most))
    import pypdfium2

    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    document.init_forms()  # or what was typed into a form would be missing
    page = document[number - 1]
    picture = page.render(scale=min(WIDTH / page.get_width(), TALLEST / page.get_height())).to_pil()
    sys.stdout.buffer.write(b"%d\n" % len(document))
    picture.save(sys.stdout.buffer, "PNG", compress_level=3)


if __name__ == "__main__":
    main(int(sys.argv[1]))
