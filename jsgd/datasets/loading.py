"""Features and targets as float64 arrays."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jsgd._core import checks
from jsgd._core.precision import EPSILON
from jsgd._core.types import Floats, PathLike
from jsgd.datasets.files import DataFile, Reading, Table
from jsgd.datasets.libsvm import is_libsvm, read_libsvm

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
_UNREADABLE = (
    ValueError,
    OSError,
    EOFError,
    LookupError,
    csv.Error,
    zipfile.BadZipFile,
    RuntimeError,
    lzma.LZMAError,
    zlib.error,
)


def _bundled(name: str) -> Table:
    import sklearn.datasets

    features, targets = getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
    return Table(np.asarray(features, np.float64), np.asarray(targets, np.float64))


def _standardized(features: Floats) -> Floats:
    """A column that varies only in its last bits is constant."""
    constant = np.ptp(features, axis=0) <= 8 * EPSILON * np.abs(features).max(axis=0)
    return (features - features.mean(axis=0)) / np.where(constant, np.inf, features.std(axis=0))


def _one_against_rest(table: Table, positive: str | float) -> Table:
    from jsgd.datasets.layout import meaning  # loads pandas

    label = meaning(str(positive))
    known = table.classes or np.unique(table.targets).tolist()
    if label not in known:
        shown = ", ".join(f"{k:g}" if isinstance(k, float) else repr(k) for k in known[:20])
        raise checks.refuse("positive", f"one of {shown}{', …' * (len(known) > 20)}", positive)
    value = known.index(label) if table.classes else label  # type: ignore[arg-type]
    return table._replace(targets=np.where(table.targets == value, 1.0, -1.0), classes=())


def _as_stored(name_or_path: PathLike, options: Reading) -> Table:
    file = DataFile(Path(name_or_path).expanduser(), options.encoding)
    head = None if name_or_path in BUNDLED else file.head()
    if head is not None and not is_libsvm(head):
        from jsgd.datasets import delimited, layout  # loads pandas

        found = layout.detect(head, options.separator, options.decimal, options.header)
        return delimited.read_table(file, found, options)
    if options.target is not None or options.drop:
        raise ValueError("target= and drop= are for CSV files; this data has its own target")
    return _bundled(str(name_or_path)) if head is None else read_libsvm(file, head)


def read(name_or_path: PathLike, options: Reading) -> Table:
    """As `load`, and with what is known of the target."""
    checks.one_of("missing", options.missing, ("error", "drop"))
    checks.one_of("text", options.text, ("error", "drop", "one_hot"))
    checks.one_of("decimal", options.decimal or ".", (".", ","))
    if options.separator is not None and len(options.separator) != 1:
        raise checks.refuse("separator", "one character", options.separator)
    if name_or_path not in BUNDLED and not Path(name_or_path).expanduser().is_file():
        raise FileNotFoundError(
            f"'{name_or_path}' is not a file, nor one of the bundled names: {', '.join(BUNDLED)}"
        )
    try:
        table = _as_stored(name_or_path, options)
    except _UNREADABLE as error:
        raise ValueError(f"Cannot read '{name_or_path}': {str(error).strip()}.") from error
    table = table if options.positive is None else _one_against_rest(table, options.positive)
    features = _standardized(table.features) if options.standardize else table.features
    if options.intercept:
        features = np.column_stack([features, np.ones(len(features))])
    return table._replace(features=features)


def load(
    name_or_path: PathLike,
    *,
    target: int | str | None = None,
    standardize: bool = False,
    intercept: bool = False,
    positive: str | float | None = None,
    drop: Sequence[int | str] | int | str = (),
    missing: str = "error",
    text: str = "error",
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> tuple[Floats, Floats]:
    """Reads a LIBSVM or CSV file, which may be compressed, or a name in `BUNDLED`.

    Args:
        name_or_path: the file or name.
        target: a CSV column's name, or its position from 0. The default is the last. Text labels
            become 0, 1, ... in alphabetical order, ignoring case.
        standardize: gives each feature mean 0 and variance 1. A constant one becomes 0.
        intercept: appends a column of ones.
        positive: makes the targets +1 for this label, and −1 for the others.
        drop: CSV columns to leave out.
        missing: "error", or "drop" to leave out the rows that have missing cells.
        text: "error", or "drop" or "one_hot" for columns of text.
        encoding: the default is UTF-8, with or without a byte-order mark.
        header: whether the first row names the columns. By default it is told from the file.
        separator: the character between cells, likewise.
        decimal: the decimal mark, likewise.

    Returns:
        `(features, targets)`, as float64 arrays.

    >>> features, labels = load("breast_cancer", standardize=True, intercept=True)
    >>> features.shape, sorted(set(labels.tolist()))
    ((569, 31), [0.0, 1.0])
    """
    options = Reading(
        target=target,
        standardize=standardize,
        intercept=intercept,
        positive=positive,
        drop=[drop] if isinstance(drop, int | str) else list(drop),
        missing=missing,
        text=text,
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
    )
    return read(name_or_path, options)[:2]
