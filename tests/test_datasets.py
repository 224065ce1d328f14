import bz2
import gzip
import inspect
import io
import lzma
import re
import tracemalloc
import zipfile

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import table
from hypothesis import given
from hypothesis import strategies as st

import jsgd
from jsgd.datasets import files

CLEAN = "a,b,y\n1.5,2,0\n-3,4.25,1\n5,6e-1,0\n"
FEATURES, TARGETS = [[1.5, 2], [-3, 4.25], [5, 0.6]], [0, 1, 0]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def read(content, name="data.csv", **options):
        path = tmp_path_factory.mktemp("data") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tuple(part.tolist() for part in jsgd.datasets.load(path, **options))

    return read


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": 'a,b,y\n"1,5",2,0\n-3,"4,25",1\n5,"0,6",0\n',
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": " a    b     y\n 1.5  2     0\n-3    4.25  1\n 5    0.6   0\n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("a", "é").replace("\n", "\r\n").encode("cp1252"),
    "title": 'Results of 3" pipes, 2024\n\n' + EUROPEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "no header": CLEAN[6:],
    "title and no header": "Results\n" + CLEAN[6:],
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + ",,\n  \n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "text labels": CLEAN.replace(",0\n", ",No\n", 1)
    .replace(",0\n", ",no \n")
    .replace(",1\n", ",YES\n"),
    "booleans": CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",TRUE\n"),
    "pandas index": ",a,b,y\n7,1.5,2,0\n3,-3,4.25,1\n7,5,0.6,0\n",
    "pandas index, numbered columns": ",0,1,2\n0,1.5,2,0\n1,-3,4.25,1\n2,5,0.6,0\n",
    "saved twice": ",Unnamed: 0,a,b,y\n0,4,1.5,2,0\n1,2,-3,4.25,1\n2,9,5,0.6,0\n",
    "R's write.csv": '"","a","b","y"\n"Fiat",1.5,2,0\n"Ford",-3,4.25,1\n"Kia",5,0.6,0\n',
    "R's write.table": '"a" "b" "y"\n"1" 1.5 2 0\n"2" -3 4.25 1\n"3" 5 0.6 0\n',
    "R's resampled rows": '"","X","a","b","y"\n"3",1,1.5,2,0\n"7",2,-3,4.25,1\n"3.1",3,5,0.6,0\n',
    "R, unquoted": "a\tb\ty\n1\t1.5\t2\t0\n2\t-3\t4.25\t1\n3\t5\t0.6\t0\n",
    "two levels of index": ",,a,b,y\n0,u,1.5,2,0\n0,v,-3,4.25,1\n1,u,5,0.6,0\n",
    "shuffled, numbered columns": ",0,1,2\n9,1.5,2,0\n4,-3,4.25,1\n6,5,0.6,0\n",
    "spaces and decimal commas": EUROPEAN.replace(";", " ").replace("6e-1", "0,6"),
    "savetxt": "# n = 3\n# seed 1 2\n# " + CLEAN.replace(",", " "),
    "title with a comma": "Heart study, Cleveland\n" + CLEAN,
    "label with a full stop": CLEAN.replace(",0\n", ",no.\n", 1)
    .replace(",0\n", ",no\n")
    .replace(",1\n", ",yes\n"),
    "repeated header": CLEAN.replace("5,6e", "a,b,y\n5,6e"),
    "signs as labels": CLEAN.replace(",0\n", ",+\n").replace(",1\n", ",-\n"),
    "bands as labels": CLEAN.replace(",0\n", ",<=50K\n").replace(",1\n", ",>50K\n"),
    "ranks as labels": CLEAN.replace(",0\n", ",1st\n").replace(",1\n", ",2nd\n"),
    "minus sign": CLEAN.replace("-3", "\u22123"),
    "libsvm": "0 1:1.5 2:2\n1 1:-3 2:4.25 \n\n0 1:5 2:0.6 # note\n",
    "libsvm from windows": "\ufeff0 1:1.5 2:2\r\n1 1:-3 2:4.25\r\n0 1:5 2:0.6",
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them(load, form):
    assert load(SAME[form]) == (FEATURES, TARGETS)


@pytest.mark.parametrize("form", ["decimal commas", "libsvm"])
@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(load, form, ending, module):
    packed = module.compress(SAME[form].encode())
    assert load(packed, f"data.{ending}") == (FEATURES, TARGETS)
    with pytest.raises(ValueError, match=f"Cannot read .*data.{ending}"):
        load(packed[:-9], f"data.{ending}")


@given(st.integers(0, 10**6), st.sampled_from([",.", ";,", "\t.", "|,"]), st.booleans())
def test_numbers_survive_to_the_last_bit(load, seed, marks, header):
    values = np.random.default_rng(seed).normal(size=(5, 3)) * [1e-9, 1, 1e9]
    frame = pd.DataFrame(values, columns=list("aby"))
    content = frame.to_csv(sep=marks[0], decimal=marks[1], header=header, index=False)
    assert load(content) == (values[:, :2].tolist(), values[:, 2].tolist())


@pytest.mark.parametrize(
    ("content", "rows"),
    [("1 1:2 3:4", [[2, 0, 4]]), ("1 0:5 2:1", [[5, 0, 1]]), ("1\n-1 2:3\n", [[0, 0], [0, 3]])],
)
def test_libsvm_indices(load, content, rows):
    assert load(content, "data")[0] == rows


@pytest.mark.parametrize("target", ["a", " A", 0, -3, "0"])
def test_the_target_by_name_or_position(load, target):
    assert load(CLEAN, target=target) == ([[2, 0], [4.25, 1], [0.6, 0]], [1.5, -3, 5])


def test_options(load):
    mixed = "size,kind,same,y\n1,b,0.1,x\nNA,a,0.1,y\n3,a,0.1,z\n"
    assert load(mixed, missing="drop", text="one_hot") == ([[1, 0.1, 0, 1], [3, 0.1, 1, 0]], [0, 1])
    scaled = load(
        mixed, missing="drop", text="drop", standardize=True, intercept=True, positive="Z"
    )
    assert scaled == ([[-1, 0, 1], [1, 0, 1]], [-1, 1])
    assert load(mixed, drop=["size", 1]) == ([[0.1]] * 3, [0, 1, 2])
    assert load("a;y\n1,234;1\n", decimal=",")[0] == [[1.234]]
    assert load("2019,2020\n1,2\n", header=True) == ([[1]], [2])
    assert load(CLEAN.encode("utf-16"), encoding="utf-16") == (FEATURES, TARGETS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 4:", "data.csv.*index:value"),
        ("# note\n\n1 1:2\n1 1:nan\n1 1:1\n", "line 4 .*has NaN"),
        ("1 1:1\n-1 1:3\n1 3:1 2:5\n", "line 3 .*sorted"),
        ("1,3 1:0.5\n2,4 2:1.5\n", "line 1 has several labels"),
        ("@relation t\n@attribute a numeric\n@data\n1,2\n", "ARFF file"),
        ("1 99999999:1\n", "at most 10,000 columns"),
        (
            "Title\n\n" + CLEAN + "7,,1\n",
            r"1 of 4 rows have missing .*lines 7; columns 'b'.*missing='drop'",
        ),
        ("7,,\n" + CLEAN[6:], "lines 1;"),
        ("a,kind,y\n1,red,0\n2,blue,1\n", "columns 'kind' hold text.*text='one_hot'"),
        (CLEAN + "7,8x,1\n", "column 'b' has numbers, but line 5 has '8x'"),
        (CLEAN + "7,8,one\n", "column 'y' has numbers, but line 5 has 'one'"),
        (EUROPEAN + "1.234;8;1\n", "'1.234' on line 5 may have"),
        (EUROPEAN + "1.5;8;1\n", "line 5 has '1.5'"),
        ("a;y\n1,234;1\n2,500;0\n", "'1,234' on line 2 may have a decimal comma"),
        (CLEAN + "7,8,9,1\n", "line 5 has 4 cells, not 3"),
        ("0,1,2\n5,6,7\n", "may be a header"),
        ("a,b,y\n", "no rows"),
        ("", "empty"),
        ("1\n2\n", "no table"),
        (CLEAN.encode("utf-16"), "UTF-16"),
    ],
)
def test_unclear_files_get_the_cause(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


@pytest.mark.parametrize(
    "cells",
    [
        ("9,250.5", "1,234,567", "12"),
        ("9.250,5", "1.234.567", "12"),
        ("9\u202f250,5", "1 234 567", "12"),
        ("9'250.5", "12,34,567", "12"),
    ],
)
def test_thousands_marks(load, cells):
    content = "a;y\n" + "".join(f"{k * 7 % 5};{cell}\n" for k, cell in enumerate(cells))
    assert load(content)[1] == [9250.5, 1234567, 12]


@pytest.mark.parametrize(
    "form",
    [
        "${}",
        "{} €",
        "{}%",
        "{} kg",
        "USD {}",
        "({})",
        "{} m²",
        "kr 1{}",
        "tensor({}.5)",
        "Jan-2{}",
        "2024-01-1{}",
    ],
)
@pytest.mark.parametrize("options", [{}, {"target": "a", "text": "one_hot"}])
def test_numbers_with_units_never_become_classes(load, form, options):
    content = "a,price\n" + "".join(f"{k / 2},{form.format(k)}\n" for k in (5, 2, 5, 7))
    with pytest.raises(ValueError, match="column 'price' has numbers, but line 2"):
        load(content, **options)


ROWS = "0.5,3,1\n1.5,1,0\n2.5,2,1\n4,9,0\n"


@pytest.mark.parametrize(
    ("content", "advice", "option", "first"),
    [
        ("2019,2020,2021\n" + ROWS, "header=True", {"header": True}, [0.5, 3]),
        ("0,1,2\n" + ROWS, "header=False", {"header": False}, [0, 1]),
        ("0,1,0\n0.3,0.8,1\n-1.3,0.9,0\n-0.5,1.5,1\n", "header=True", {"header": True}, [0.3, 0.8]),
        ("2019,2020\n1350,4483\n492,726\n2500,12\n", "header=True", {"header": True}, [1350]),
        ("a\ty\n1.200\t1\n900\t0\n", "decimal=','", {"decimal": ","}, [1200]),
        ("a,y\n1,<NA>\n2,no\n3,yes\n", "missing='drop'", {"missing": "drop"}, [2]),
        ("400.5,410,455\n" + ROWS, "header=True", {"header": True}, [0.5, 3]),
        (
            "0,1,kind\n" + ROWS.replace("1\n", "a\n").replace("0\n", "b\n"),
            "header=True",
            {"header": True},
            [0.5, 3],
        ),
        ("0,7,1\n1,5,0\n2,9,0\n3,2,1\n", "drop=[0]", {"drop": [0]}, [7]),
        ("0,7,1\n1,5,0\n2,9,0\n3,2,1\n", "header=False", {"header": False}, [0, 7]),
        ("a;y\n1,234;1\n", "decimal='.'", {"decimal": "."}, [1234]),
        ("a;y\n1.234;1\n", "decimal=','", {"decimal": ","}, [1234]),
        ("a,y\n-,1\n3,0\n", "missing='drop'", {"missing": "drop"}, [3]),
    ],
)
def test_the_suggested_option_gives_the_right_data(load, content, advice, option, first):
    with pytest.raises(ValueError, match=re.escape(advice)):
        load(content)
    assert load(content, **option)[0][0] == first


def test_a_zip_of_one_table(load):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("data.csv", CLEAN)
    assert load(packed.getvalue(), "data.zip") == (FEATURES, TARGETS)
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(ValueError, match=r"one file; got data\.csv, other\.csv"):
        load(packed.getvalue(), "data.zip")


def test_any_label_can_be_positive_and_rounding_is_not_standardised(load):
    many = "".join(f"{k} 1:{0.1 * k - 0.1 * (k - 1) if k < 5 else 0.1}\n" for k in range(1, 121))
    features, labels = load(many, positive="+105", standardize=True)
    assert (labels.index(1), labels.count(1), np.any(features)) == (104, 1, False)


def test_the_default_target_is_the_last_column_that_is_kept(load):
    assert load("# " + CLEAN, drop="y") == ([[1.5], [-3], [5]], [2, 4.25, 0.6])


def test_rows_that_all_start_with_a_hash_are_no_comments(load):
    assert load("#f00,1.5,0\n#0f0,2.5,1\n#00f,4,0\n", drop=0)[0] == [[1.5], [2.5], [4]]


def test_load_shows_its_options():
    assert {"target", "header"} < set(inspect.signature(jsgd.datasets.load).parameters)


def test_unknown_names_list_the_choices(load):
    with pytest.raises(ValueError, match=r"target must be .*'a', 'b', 'y'.*got 'z'"):
        load(CLEAN, target="z")
    with pytest.raises(FileNotFoundError, match="breast_cancer"):
        jsgd.datasets.load("breast_canser")


def test_size_limits_refuse_before_memory_is_taken(load, monkeypatch):
    row = b"1," * 999 + b"1\n"
    bomb = gzip.compress(row * 1000) * 300  # 300 million cells
    tracemalloc.start()
    with pytest.raises(ValueError, match="268,435,456 entries"):
        load(bomb, "bomb.csv.gz")
    with pytest.raises(ValueError, match="got 1,000,000 × 5,000"):
        jsgd.problems.logistic(scipy.sparse.coo_array((10**6, 5000)), [0, 1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="uncompressed"):
        load(CLEAN)


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, scipy.sparse.csr_matrix, scipy.sparse.coo_array, jnp.array]
)
@pytest.mark.parametrize("name", ["least_squares", "logistic"])
def test_constructors_take_tables_as_they_come(convert, name, x64):
    features, _, labels = table()
    build = getattr(jsgd.problems, name)
    converted = build(convert(features), convert(labels[:, None]))
    assert converted.constants.f_star == build(features, pd.Series(labels)).constants.f_star
