"""CSV and other delimited tables. Nothing but a row index is dropped unless an option says so."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jsgd.datasets.files import DataFile, LeftOut, Reading, Table
from jsgd.datasets.layout import Layout, meaning
from jsgd.problems.linear.models import check_size

_INDEX_NAME = re.compile(r"(Unnamed: [\d.]+|\.\.\.\d+|level_\d|row\.?names)?")
# Labels with digits, such as A11, class 1, 2nd or 10-19. Other digits are an amount or a date.
_CODE = r"[a-z_]+\d{1,3}|[a-z_ ]{5,}\d\d?|\d[a-z]|\d+(?:st|nd|rd|th)|\d{1,3}-\d{1,3}"


def _frame(file: DataFile, layout: Layout) -> pd.DataFrame:
    """What the cells mean, indexed by line number. Columns are numbered from 0."""

    def convert(cell: str) -> float | str:
        try:
            return float(cell if layout.decimal == "." and "_" not in cell else "")
        except ValueError:
            return meaning(cell, layout.decimal)

    with file.text() as text:
        for _ in range(layout.skipped):  # as lines: a title may hold an unmatched quote
            text.readline()
        frame = pd.read_csv(
            text,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=range(layout.most_cells),
            converters=dict.fromkeys(range(layout.most_cells), convert),
            skip_blank_lines=False,
            skipinitialspace=layout.separator != "\t",
            low_memory=False,
        )
    frame.index += layout.skipped + 1
    width = len(layout.names)
    if (extra := frame.iloc[:, width:].count(axis=1)).any():
        cells = f"line {extra.idxmax()} has {width + extra.max()} cells, not {width}"
        raise ValueError(f"{cells}. Values must not hold the separator {layout.separator!r}")
    frame = frame[[k for k, name in enumerate(layout.names) if name or frame[k].count()]]
    is_header = frame.eq([layout.names[k].casefold() for k in frame]) | frame.isna()
    return frame[~is_header.all(axis=1)]  # also where it is repeated, and the empty rows


def _row_index(frame: pd.DataFrame, names: pd.Series, header: bool | None) -> Iterator[int]:
    """The leading columns that only label the rows."""
    for k, name in names.items():
        counts = frame[k].tolist() in (list(range(n, n + len(frame))) for n in (0, 1))
        if k == 0 and header is None and not any(names) and counts and len(frame) > 3:
            raise ValueError("column 0 may be a row index; pass drop=[0], or header=False if not")
        is_counter = counts and (name == "index" or (name == "X" and k > 0))
        if not (any(names) and (is_counter or _INDEX_NAME.fullmatch(name))):
            return
        yield k


def _find(option: str, column: int | str, names: pd.Series) -> int:
    """A column by its name, in any letter case, or by its position from 0."""
    alike = names.str.casefold() == (isinstance(column, str) and column.strip().casefold())
    found = list(names.index[names == column]) or list(names.index[alike])
    places = {str(i - n): k for i, k in enumerate(names.index) for n in (0, len(names))}
    found = found or ([places[str(column)]] if str(column) in places else [])
    if len(found) != 1:
        known = ", ".join(map(repr, names[:30]))
        raise ValueError(
            f"{option} must be one column's name, or its position from 0 ({known}); got {column!r}"
        )
    return found[0]


def _cleaned(column: pd.Series, label: str, is_target: bool, drops_text: bool) -> pd.Series:
    """Floats, or else text. Text that is mostly numbers is an error."""
    if column.dtype == float:
        return column
    words = column[column.map(lambda cell: isinstance(cell, str))].astype(object)
    others = set(words) - {"-"}
    if len(words) < column.count() or (len(others) > 1 and "+" not in others):
        column, words = column.mask(column == "-"), words[words != "-"]  # it is no label
    if words.empty:
        return column.astype(float)
    amounts = words[~words.str.fullmatch(_CODE).astype(bool)].str.extract(r"(\d[\d.,:/-]*)")[0]
    are_amounts = 2 * amounts.count() > len(words) and amounts.nunique() > 1 and not drops_text
    if are_amounts or column.count() - len(words) >= (1 if is_target else len(words)):
        found = f"column {label} has numbers, but line {words.index[0]} has {words.iloc[0]!r}"
        raise ValueError(f"{found}. Write plain numbers, or see header=, decimal=, drop=")
    return column.astype("string")


def read_table(file: DataFile, layout: Layout, options: Reading) -> Table:
    file.check_size(len(layout.names) - 1)
    frame = _frame(file, layout)
    if frame.empty:
        raise ValueError("it has a header and no rows of data")
    names = pd.Series(layout.names, dtype=object)[frame.columns]
    labels = pd.Series({k: repr(name) if name else str(k) for k, name in names.items()})
    dropped = [_find("drop", column, names) for column in options.drop]
    last = names.index.difference(dropped).max()
    goal = last if options.target is None else _find("target", options.target, names)
    index = list(_row_index(frame, names.drop([*dropped, goal], errors="ignore"), options.header))
    drops = options.text == "drop"
    kept = [k for k in frame if k == goal or k not in {*dropped, *index}]
    cleaned = {k: _cleaned(frame[k], labels[k], k == goal, drops and k != goal) for k in kept}
    frame = pd.DataFrame(cleaned)
    words = [k for k in frame if k != goal and frame[k].dtype != float]
    faults = []
    if words and options.text == "error":
        example = frame[words[0]].dropna().iloc[0]
        found = f"columns {', '.join(labels[words[:10]])} hold text, such as {example!r}"
        faults.append(f"{found}. Pass text='one_hot' or text='drop', or see drop= and target=")
    if drops:
        frame = frame.drop(columns=words)
        index += words
        words = []
    empty = frame.isna() | frame.isin([np.inf, -np.inf])
    lines = frame.index[empty.any(axis=1)]
    if len(lines) and (options.missing == "error" or len(lines) == len(frame)):
        faults.append(
            f"{len(lines)} of {len(frame)} rows have missing or infinite cells (lines "
            f"{', '.join(map(str, lines[:12]))}{', …' * (len(lines) > 12)}; columns "
            f"{', '.join(labels[frame.columns[empty.any()][:10]])}). Pass missing='drop' to leave "
            "out those rows, or drop= to leave out columns"
        )
    if faults or frame.shape[1] < 2:
        raise ValueError(". Also, ".join(faults) or "it has no features beside the target")
    targets = (frame := frame.drop(index=lines)).pop(goal)
    check_size("the data", len(frame), frame.shape[1] + sum(frame[k].nunique() - 1 for k in words))
    features = pd.get_dummies(frame, columns=words).to_numpy(np.float64, copy=True)
    codes, classes = (targets, []) if targets.dtype == float else pd.factorize(targets, sort=True)
    left_out = LeftOut(len(lines), list(labels[index]))
    return Table(features, np.array(codes, float), list(classes), labels[goal], left_out)
