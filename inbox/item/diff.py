"""The versions of a gate's data, and what changed between two of them."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from html import escape
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _

from inbox import readable
from inbox.readable import Path
from openwop_host.engine.values import ABSENT, loads, same
from openwop_host.runs.models import Vote
from openwop_host.runs.rows import GateRow

MOST_CHANGES = 50
_MATCHED_WORDS = 2_000  # the matcher's time can grow with the square of this
_CONTEXT, _LONGEST_RUN, _MOST_RUNS = 80, 2_000, 100
_WORDS = re.compile(r"\S+|\s+")


class Version(NamedTuple):
    number: int
    content: Any
    editor: str  # empty for the data as it was sent
    editor_id: str = ""  # a subject id


class Change(NamedTuple):
    place: str
    marked: SafeString  # what went in <del>, what came in <ins>


def versions(gate: GateRow) -> list[Version]:
    """Oldest first. A later round's numbers go on from those of the round before."""
    contents, edits = [gate.settings.artifact_data], []
    votes = Vote.objects.filter(gate_id=gate.id, version__lte=gate.version).exclude(edited="").order_by("id")
    for vote in votes if gate.edited else ():
        if not same(content := loads(vote.edited), contents[-1]):
            contents.append(content)
            voter = loads(vote.record)["voter"]
            edits.append(Version(vote.version, content, voter["name"], voter["subjectId"]))
    return [Version(gate.version - len(edits), contents[0], ""), *edits]


def changes(before: Any, after: Any, labels: dict[str, str] | None = None) -> list[Change]:
    differences = _differences(before, after, ())
    found = [
        Change(readable.place(path, labels), marked(*values)) for path, *values in islice(differences, MOST_CHANGES)
    ]
    if rest := sum(1 for _each in differences):
        more = _("%(count)s more values changed.") % {"count": f"{rest:,}"}
        found.append(Change("…", mark_safe(escape(more))))
    return found


def marked(before: Any, after: Any) -> SafeString:
    if isinstance(before, str) and isinstance(after, str) and before and after:
        runs = list(islice(_words(before, after), _MOST_RUNS + 1))
        more = f" <em>{escape(_('More of this text changed.'))}</em>" if runs[_MOST_RUNS:] else ""
        return mark_safe(f'<bdi class="text">{"".join(runs[:_MOST_RUNS])}</bdi>{more}')
    sides = [(tag, value) for tag, value in (("del", before), ("ins", after)) if value is not ABSENT]
    return mark_safe(" ".join(_mark(tag, briefly(value)) for tag, value in sides))


def briefly(value: Any) -> SafeString:
    return readable.Writer(20, 2_000, 5_000).html(value)


def _mark(tag: str, markup: str) -> str:
    """Screen readers pass over both tags in silence."""
    said = _("removed:") if tag == "del" else _("added:")
    return f'<{tag}><span class="visually-hidden">{escape(said)} </span>{markup}</{tag}>'


def _words(before: str, after: str) -> Iterator[str]:
    old, new = _WORDS.findall(before), _WORDS.findall(after)
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    yield _shortened(old[:head], _CONTEXT)
    if max(len(was), len(now)) <= _MATCHED_WORDS:
        runs = [
            (kind == "equal", was[a:b], now[c:d]) for kind, a, b, c, d in SequenceMatcher(None, was, now).get_opcodes()
        ]
    else:
        runs = [(False, was, now)]
    for is_same, gone, come in runs:
        if is_same:
            yield _shortened(gone, _CONTEXT)
        else:
            sides = (("del", gone), ("ins", come))
            yield "".join(_mark(tag, _shortened(words, _LONGEST_RUN)) for tag, words in sides if words)
    yield _shortened(old[len(old) - tail :], _CONTEXT)


def _shared(old: list[str], new: list[str]) -> int:
    """How many words both begin with."""
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _shortened(words: list[str], each_end: int) -> str:
    text = "".join(words)
    if len(text) > 3 * each_end:
        left_out = _("%(count)s characters") % {"count": f"{len(text) - 2 * each_end:,}"}
        text = f"{text[:each_end]} [… {left_out} …] {text[-each_end:]}"
    return escape(readable.unmasked(text))


def _differences(before: Any, after: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key, ABSENT), after.get(key, ABSENT), (*path, key))
    elif isinstance(before, list) and isinstance(after, list):
        # Without their common end, a row that was added or removed does not make every later row differ.
        old, new = list(before), list(after)
        while old and new and same(old[-1], new[-1]):
            del old[-1], new[-1]
        for index, (was, now) in enumerate(zip_longest(old, new, fillvalue=ABSENT)):
            yield from _differences(was, now, (*path, index))
    elif not same(before, after):
        yield path, before, after
