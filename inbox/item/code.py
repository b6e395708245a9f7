"""Code, plans and diffs from a requester, in colour."""

import re
from html import escape
from pathlib import PurePosixPath

from django.utils.safestring import SafeString, mark_safe

from inbox import readable

# Lexers are regular expressions, which odd text can stall, so only these are used, and only on lines of a usual length.
_LEXERS = {
    **{name: name for name in ("json", "yaml", "toml", "ini", "sql", "python", "bash", "terraform", "javascript")},
    **{"yml": "yaml", "py": "python", "sh": "bash", "shell": "bash", "tf": "terraform", "hcl": "terraform"},
    "js": "javascript",
}
_LONGEST_LINE, _MOST_LEXED = 500, 20_000
_DIFF = re.compile(r"^(diff --git |@@ -\d|Terraform (will perform|used the selected))", re.MULTILINE)
_SIGNS = {"+": "gi", "-": "gd", "~": "gs", "!": "gs", "@": "gu"}
_TERMINAL_COLOURS = re.compile(r"\x1b\[[0-9;]{0,20}m")


def language_of(file_name: str, beginning: str) -> str:
    return "diff" if _DIFF.search(_plain(beginning)) else PurePosixPath(file_name).suffix[1:]


def _plain(text: str) -> str:
    return _TERMINAL_COLOURS.sub("", text)


def coloured(text: str, language: str) -> SafeString:
    text, language = readable.unmasked(_plain(text)), language.lower()
    lines = text.splitlines(keepends=True)
    if language in ("diff", "patch", "tfplan"):
        return mark_safe("".join(_signed(line, indented=not text.startswith(("diff ", "---", "@@"))) for line in lines))
    if language not in _LEXERS or len(text) > _MOST_LEXED or max(map(len, lines), default=0) > _LONGEST_LINE:
        return mark_safe(escape(text))
    # Only here, since most requests hold no code.
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name

    return mark_safe(highlight(text, get_lexer_by_name(_LEXERS[language], stripnl=False), HtmlFormatter(nowrap=True)))


def _signed(line: str, *, indented: bool) -> str:
    """A plan indents its signs, which Pygments' lexer for diffs does not allow for. In a diff that would be context."""
    kind = _SIGNS.get((line.lstrip() if indented else line)[:1])
    return f'<span class="{kind}">{escape(line)}</span>' if kind else escape(line)
