"""Tells from its first lines how a delimited table is laid out, or says why it cannot."""

import csv
import re
import statistics
import unicodedata
from typing import NamedTuple

import pandas as pd

_MISSING = r"|?|na|n/a|nan|null|<na>|<undefined>|<missing>|\n|#n/a|#nv|#value!|#ref!|#div/0!"
_WORDS = dict.fromkeys(_MISSING.split("|"), float("nan")) | {"true": 1.0, "false": 0.0}
_NUMBER = r"[+-]?(([1-9]\d{0,2}(G\d\d)*(G\d{3})+|\d+)(D\d*)?|D\d+|inf)(e[+-]?\d+)?"
_GROUPS = {".": ", '’", ",": ". '’"}  # for each decimal mark, what may then mark thousands
_FORMS = {d: _NUMBER.replace("G", f"[{g}]").replace("D", f"[{d}]") for d, g in _GROUPS.items()}


class Layout(NamedTuple):
    separator: str
    decimal: str
    skipped: int  # the lines before the data
    names: list[str]  # empty where there is none
    most_cells: int  # on a line, empty ones included


def meaning(cell: str, decimals: str = ".,") -> float | str:
    """A number, NaN for a missing cell, or else the text without case and outer spaces."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip(" \t\ufeff\x1a").casefold()
    for mark in decimals:
        if re.fullmatch(_FORMS[mark], text):
            return float(text.translate(str.maketrans(mark, ".", _GROUPS[mark])))
    return _WORDS.get(text.rstrip("."), text.rstrip("."))


def _separator(lines: list[str]) -> str:
    bare = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in lines if line.strip()]
    is_spaced = re.compile(r"(?=.* )((x|-?\d+(,\d+)?)( +|$))+").fullmatch  # with decimal commas
    bare = [" " if is_spaced(line) else line for line in bare[len(bare) // 2 :]]  # past any title
    for separator in "\t;|, ":  # a comma may be a decimal one, so it comes late
        if 2 * sum(separator in line for line in bare) > len(bare):
            return separator
    raise ValueError("it has no table of at least two columns; name the separator with separator=")


def _rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """By the line where each ends, and without the empty cells at its end."""
    tidy = (" ".join(line.split()) if separator == " " else line for line in lines)
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=separator != "\t")
    rows = ((reader.line_num, "\0".join(map(str.strip, row)).rstrip("\0")) for row in reader)
    return {line: row.split("\0") for line, row in rows if row}


def _is_header(table: list[list[str]]) -> bool | None:
    """A header has text above every column of numbers. None if it may be one of numbers."""
    cells = pd.DataFrame([dict(enumerate(row)) for row in table[:200]], dtype=object)
    cells = cells.map(lambda cell: meaning("" if pd.isna(cell) or cell == "-" else cell))
    numbers = cells.map(lambda cell: cell if isinstance(cell, float) else None).astype(float)
    below, top = numbers[1:], numbers.iloc[0].dropna()
    is_new = cells.iloc[0].notna() & ~cells[1:].eq(cells.iloc[0]).any()
    is_numeric = 2 * below.count() > cells[1:].count()
    if top.empty:
        named = cells.iloc[0].notna()
        return bool(named[is_numeric].any() if is_numeric.any() else is_new[named].all())
    counts = len(top) > 1 and top.diff()[1:].eq(1).all()
    if table[0][0] == "" and (counts or below[0].diff()[1:].eq(1).all()):  # above a row index
        return True
    span, first = 3 * (below.max() - below.min()), top.iloc[0]
    is_odd = ~numbers.iloc[0].between(below.min() - span, below.max() + span)
    is_odd |= (numbers.iloc[0] % 1 == 0) & ~(below % 1 == 0).any()
    stands_out = len(below) > 2 and 2 * is_odd[top.index].sum() + (first == 0) > len(top)
    is_label = is_new & ~is_numeric & (2 * cells[1:].nunique() <= len(below))
    names_labels = is_label.any() and top.isin(range(len(table[0]))).all()
    are_names = counts and (first >= 1800 or len(top) > 3 or (first, len(top)) == (0, 3))
    return None if are_names or stands_out or names_labels else False


def _without_titles(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """Titles do not span the table. Without a header below it, a title may hold no number."""
    table = list(rows.values())
    width = statistics.mode(map(len, table[len(table) // 2 :]))
    for k, row in enumerate(table[:-1]):
        has_number = any(re.fullmatch(_FORMS["."], cell) for cell in row)
        bare = [row[0].lstrip("# "), *row[1:]][row[0] == "#" :]  # NumPy puts # before a header
        is_full = sum(map(bool, row)) > 1 and len(row) >= width - 1
        is_title = not (is_full or has_number) or (len(row) < width and _is_header(table[k + 1 :]))
        if (len(bare) == width and not has_number) if row[0][:1] == "#" else not is_title:
            return dict(list(rows.items())[k:]) | {list(rows)[k]: bare}
    return rows


def _decimal(rows: dict[int, list[str]], separator: str) -> str:
    """The mark that more cells need. A cell such as 1,234 can be read with either."""
    lines = {cell: line for line, row in reversed(rows.items()) for cell in row}
    if separator == "," and "," not in "".join(lines):
        return "."
    points, commas = ({c for c in lines if isinstance(meaning(c, d), float)} for d in ".,")
    decimal = "," if len(commas) > len(points) else "."
    is_shown = any("." in cell for cell in commas - points) if decimal == "," else points - commas
    marks = "." if decimal == "," else "," if separator == "," else ",."
    if not is_shown and (unclear := [c for c in points & commas if set(c) & set(marks)]):
        cell = min(sorted(unclear), key=lines.__getitem__)
        raise ValueError(
            f"{cell!r} on line {lines[cell]} may have a decimal comma or point, or a thousands "
            "separator. Name the decimal mark with decimal=',' or decimal='.'"
        )
    return decimal


def detect(
    head: list[str], separator: str | None, decimal: str | None, header: bool | None
) -> Layout:
    separator = separator or _separator(head)
    if not (rows := _rows(head, separator)):
        raise ValueError("it has no rows of data")
    (line, first), *rest = (rows := _without_titles(rows)).items()
    is_short = {len(row) - len(first) for _, row in rest} == {1}
    if is_short and (separator != "," or head[line][:1] in '"0') and _is_header([first]):
        first = ["", *first]  # R gives its row names no name
    header = _is_header([first, *dict(rest).values()]) if header is None else header
    if header is None:
        raise ValueError(f"line {line} may be a header or data; pass header=True or header=False")
    width = len(first) if header else max(len(first), statistics.mode(map(len, rows.values())))
    decimal = decimal or _decimal(dict(rest) if header else rows, separator)
    most = 1 + max(width, *(text.count(separator) for text in head))
    return Layout(separator, decimal, line - (not header), first if header else [""] * width, most)
