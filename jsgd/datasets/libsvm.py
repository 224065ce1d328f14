"""LIBSVM files: a label and then index:value pairs on each line."""

import io
import re

import numpy as np
from scipy.sparse import csr_matrix

from jsgd._core.types import Floats
from jsgd.datasets.files import DataFile, Table
from jsgd.problems.linear.models import check_size

_LINE = re.compile(r"\s*([^\s,;:]+|\d+(,\d+)+)(\s+qid:\d+)?\s+\d+:[^\s:]*(\s+\d+:\S*)*\s*(#.*)?")


def is_libsvm(head: list[str]) -> bool:
    with_pairs = [line for line in head[:200] if len(line.partition("#")[0].split()) > 1]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in with_pairs) >= max(1, len(with_pairs))


def _parsed(lines: list[str]) -> tuple[csr_matrix, Floats]:
    from sklearn.datasets import load_svmlight_file

    features, targets = load_svmlight_file(io.BytesIO("".join(lines).encode()))
    if not (np.isfinite(features.data).all() and np.isfinite(targets).all()):
        raise ValueError("it has NaN or infinity")
    return features, targets


def _fault(lines: list[str]) -> Exception | None:
    try:
        _parsed(lines)
    except (ValueError, OverflowError) as error:
        return error
    return None


def _refusal(lines: list[str]) -> ValueError:
    """Halves the file down to its first bad line, which scikit-learn does not name."""
    first = 0
    end = len(lines)
    while end - first > 1:
        middle = (first + end) // 2
        first, end = (first, middle) if _fault(lines[first:middle]) else (middle, end)
    if "," in lines[first].split()[0]:
        return ValueError(f"line {first + 1} has several labels; multi-label files are not read")
    return ValueError(
        f"line {first + 1} must be a numeric label and then finite index:value pairs, with indices "
        f"ascending; {_fault(lines[first:end])}"
    )


def read_libsvm(file: DataFile, head: list[str]) -> Table:
    file.check_size(max(map(int, re.findall(r"\s(\d+):", "\n".join(head[:200]))), default=1))
    with file.text() as text:
        lines = text.readlines()
    try:
        features, targets = _parsed(lines)
    except (ValueError, OverflowError) as error:
        raise _refusal(lines) from error
    check_size("the data", *features.shape)
    return Table(features.toarray(), targets)
