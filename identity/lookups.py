"""Searches that ignore the case of every letter. SQLite's LIKE knows only ASCII, as does PostgreSQL's C locale."""

import unicodedata
from typing import Any

from django.db.models import lookups


def _either_case(letter: str) -> str:
    cases = {letter, letter.lower(), letter.upper(), letter.upper().lower()}
    return f"[{''.join(sorted(case for case in cases if len(case) == 1))}]"


class _AnyCase:
    lhs: Any
    rhs: Any
    anywhere: bool

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        if not isinstance(self.rhs, str) or self.rhs.isascii():
            return super().as_sql(compiler, connection)  # type: ignore[misc]
        column, params = compiler.compile(self.lhs)
        special, escaped = ("*?[", "[{}]") if connection.vendor == "sqlite" else (r"\^$.|?*+()[]{}", r"\{}")
        pattern = "".join(
            _either_case(each) if each.isalpha() else escaped.format(each) if each in special else each
            for each in unicodedata.normalize("NFC", self.rhs)
        )
        if connection.vendor == "sqlite":
            return f"{column} GLOB %s", [*params, f"{'*' if self.anywhere else ''}{pattern}*"]
        return f"{column} ~ %s", [*params, f"{'' if self.anywhere else '^'}{pattern}"]


class IContains(_AnyCase, lookups.IContains):
    anywhere = True


class IStartsWith(_AnyCase, lookups.IStartsWith):
    anywhere = False
