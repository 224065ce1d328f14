"""Rows of cells as aligned text or as HTML."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

Cells = Sequence[Sequence[Any]]


def shown(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {shown(value)}" for name, value in values.items())


def labelled_lines(title: str, lines: Cells) -> str:
    wrapped = (
        textwrap.fill(text, 100, initial_indent=f"  {label:<11}", subsequent_indent=" " * 13)
        for label, text in lines
    )
    return "\n".join([title, *wrapped])


def text_table(title: str, rows: Cells) -> str:
    cells = [list(map(shown, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)
    return "\n  ".join([title, *lines])


def html_table(title: str, rows: Cells) -> str:
    left = 'style="text-align: left"'
    body = "".join(
        "<tr>" + "".join(f"<td {left}>{html.escape(shown(cell))}</td>" for cell in row) + "</tr>"
        for row in rows
    )
    heading = f'<tr><th colspan="{len(rows[0])}" {left}>{html.escape(title)}</th></tr>'
    # The classes keep MathJax from typesetting a name that has dollar signs in it.
    return f'<table class="tex2jax_ignore mathjax_ignore">{heading}{body}</table>'


def with_code(text: str, code: str) -> str:
    return f"{text}\n\n{textwrap.indent(code, '    ')}" if code else text


def html_code(code: str) -> str:
    return f"<pre>{html.escape(code)}</pre>" if code else ""
