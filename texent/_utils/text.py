"""Escaping of user-supplied text for terminals, Markdown, LaTeX and spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable

# Compiled on first use, since that takes milliseconds of start-up.
_CONTROL = "[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "±": r"$\pm$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
}


def escape_control_characters(text: str) -> str:
    """Replace control characters and undecodable bytes with backslash escapes."""
    if text.isprintable():
        return text
    return re.sub(_CONTROL, lambda match: ascii(match[0])[1:-1], text)


def escape_markdown(text: str) -> str:
    """Escape the characters that Markdown interprets."""
    return re.sub(r"([\\`*_\[\]<>|$&~#])", r"\\\1", escape_control_characters(text))


def escape_latex(text: str) -> str:
    """Escape the characters that LaTeX interprets."""
    return "".join(
        _LATEX.get(character, character) for character in escape_control_characters(text)
    )


def _escape_cell(value: object) -> object:
    """Escape a string for a CSV cell; return any other value unchanged."""
    if not isinstance(value, str):
        return value
    if value.startswith(("=", "+", "-", "@")) and not _SIGNED_NUMBER.fullmatch(value):
        value = f"'{value}"  # The apostrophe stops a spreadsheet from evaluating a formula.
    return escape_control_characters(value)


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return `rows` as CSV text, with one line per row."""
    lines = io.StringIO()
    csv.writer(lines, lineterminator="\n").writerows(map(_escape_cell, row) for row in rows)
    return lines.getvalue()


def get_natural_sort_key(name: str) -> tuple[str, str]:
    """Return a key that sorts embedded numbers by value, so that D2 precedes D10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name
