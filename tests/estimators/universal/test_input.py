"""The same objects give the same answers in every container and dtype, or a clear error."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cps_rs import UniversalCPS
from numpy.testing import assert_array_equal
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")

N = 300
RNG = np.random.default_rng(0)
Y = RNG.normal(size=N)


def with_gaps(values):
    return [None if RNG.random() < 0.1 else value for value in values]


STEPS = [dt.timedelta(milliseconds=int(step)) for step in RNG.integers(-(10**11), 10**11, N)]
COLUMNS = {
    "count": with_gaps((3 * Y).astype(int).tolist()),
    "flag": with_gaps((Y + RNG.normal(size=N) > 0).tolist()),
    "word": with_gaps(f"é{RNG.zipf(1.5)}" for _ in range(N)),
    "when": with_gaps(dt.datetime(1971, 1, 1) + step for step in STEPS),
    "lasted": with_gaps(STEPS),
    "day": with_gaps(dt.date(2020, 1, 1) + step for step in STEPS),
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
FRAME = pd.DataFrame(COLUMNS)
CONTAINERS = {
    "object array": lambda: np.array(ROWS, dtype=object),
    "pandas": lambda: FRAME.set_axis(np.arange(N)[::-1] // 2),
    "pandas objects": lambda: FRAME.astype(object),
    "pandas nullable": FRAME.convert_dtypes,
    "pandas categories": lambda: FRAME.astype(
        dict.fromkeys(["word", "when", "lasted"], "category")
    ),
    "pandas units": lambda: FRAME.astype({"when": "M8[ms]", "lasted": "m8[us]", "day": "M8[s]"}),
    "pandas zones": lambda: FRAME.assign(when=FRAME["when"].dt.tz_localize("UTC")),
    "pandas on arrow": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars recast": lambda: pl.DataFrame(COLUMNS).with_columns(
        pl.col("word").cast(pl.Categorical),
        pl.col("count").cast(pl.Decimal(10, 2)),
        pl.col("when").dt.cast_time_unit("ns").dt.convert_time_zone("UTC"),
    ),
    "arrow": lambda: pa.table({**COLUMNS, "word": pa.array(COLUMNS["word"]).dictionary_encode()}),
}


def full_codes(model, X):
    return model.codes(X, 600)


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_and_dtypes_do_not_matter(container):
    X, reference = CONTAINERS[container](), UniversalCPS().fit(ROWS, Y)
    expected = full_codes(reference, ROWS)
    assert_array_equal(full_codes(reference, X), expected)
    assert_array_equal(UniversalCPS().fit(X, Y).predict(ROWS), reference.predict(ROWS))
    for row in range(25):
        assert_array_equal(full_codes(reference, X[row : row + 1])[0], expected[row])


NUMBERS = np.where(RNG.random((N, 3)) < 0.1, np.nan, RNG.integers(4, size=(N, 3)))


@pytest.mark.parametrize(
    "X",
    [
        NUMBERS.astype(">f4", order="F"),
        np.where(np.isnan(NUMBERS), -np.nan, NUMBERS),
        np.ma.masked_invalid(NUMBERS),
        np.ma.array(np.nan_to_num(NUMBERS).astype(object), mask=np.isnan(NUMBERS)),
        sparse.csr_array(NUMBERS),
        pd.DataFrame(NUMBERS).astype("Int8"),
        pd.DataFrame(NUMBERS).astype(pd.SparseDtype(float, 0.0)),
        pl.DataFrame(NUMBERS, nan_to_null=True).cast(pl.UInt8),
        [[Decimal(value) for value in row] for row in NUMBERS],
    ],
    ids=lambda X: type(X).__name__,
)
def test_numbers_and_gaps_in_any_form(X):
    expected = full_codes(UniversalCPS().fit(NUMBERS, Y), NUMBERS)
    assert_array_equal(full_codes(UniversalCPS().fit(X, Y), X), expected)


@pytest.mark.parametrize(
    "wrap",
    [list, np.array, pd.Series, pl.Series, pd.Categorical, lambda words: np.array(words, "S")],
)
def test_a_vector_of_words_is_one_column(wrap):
    words = [f"w{value}" for value in (2 * Y).astype(int)]
    expected = UniversalCPS().fit([[word] for word in words], Y).predict(words)
    assert_array_equal(UniversalCPS().fit(wrap(words), Y).predict(wrap(words)), expected)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_long_polars_columns_of_words(dtype):
    model, words = UniversalCPS().fit(COLUMNS["word"], Y), [*COLUMNS["word"], "new"] * 20
    for listed in (words, [None] * len(words)):
        frame = pl.DataFrame({"word": listed}, {"word": dtype})
        assert_array_equal(full_codes(model, frame), full_codes(model, np.c_[listed]))


def test_the_first_and_last_timestamps_keep_their_order():
    X = pd.DataFrame({"when": [pd.Timestamp.min, pd.Timestamp.max] * 100})
    assert_array_equal(UniversalCPS().fit(X, [0, 1] * 100).cells(X[:2]).cell > 0, [False, True])


def test_binned_columns_are_categories():
    X = pd.DataFrame({"bin": pd.cut(Y, [-9, 0, 9])})
    assert_array_equal(UniversalCPS().fit(X, Y > 0).predict(X), Y > 0)


def test_a_column_may_be_empty_until_after_the_warm_up():
    X = [[None]] * 128 + [["low"], ["high"]] * 200
    model = UniversalCPS(depth=12).partial_fit(X, [5] * 128 + [1, 9] * 200)
    assert_array_equal(model.predict([["low"], ["high"]]), [1, 9])


def test_new_words_get_the_same_code_in_another_process():
    script = (
        "import cps_rs; model = cps_rs.UniversalCPS().fit(list('abcdef') * 9, range(54));"
        "print(model.codes(['new', 'newer'], 200).tolist())"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    model = UniversalCPS().fit(list("abcdef") * 9, range(54))
    assert printed.strip() == str(model.codes(["new", "newer"], 200).tolist())


@pytest.mark.parametrize("seen", [5, N])
@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("count", [1, np.inf], "infinity at row 1, column 'count'"),
        ("count", pd.Series([1, 10**400], dtype=object), "infinity at row 1, column 'count'"),
        ("word", ["a", ["b"]], r"\['b'\] at row 1, column 'word'.*pass code="),
        ("count", [1j, 2j], "1j at row 0, column 'count'"),
    ],
)
def test_bad_values_are_named_and_nothing_is_learned(seen, column, values, message):
    model = UniversalCPS().partial_fit(FRAME[:seen], Y[:seen])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(FRAME[:2].assign(**{column: values}), Y[:2])
    assert model.partial_fit(FRAME, Y).n_samples_seen_ == seen + N


def test_a_column_of_another_kind_is_converted_or_refused():
    model = UniversalCPS().fit(FRAME, Y)
    assert_array_equal(model.predict(FRAME.astype(str)), model.predict(FRAME))
    with pytest.raises(ValueError, match="1 at row 0, column 'when', which held dates"):
        model.partial_fit(FRAME[:2].assign(when=[1, 2]), Y[:2])
    assert model.n_samples_seen_ == N


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (None, "X is None"),
        ("word", "needs rows and columns"),
        ([1.0, 2.0], "Reshape your data"),
        ([["a", 1], ["b"]], "ragged"),
        (np.empty((2, 0), object), "0 feature"),
        (pl.LazyFrame({"a": ["x", "y"]}), "lazy frame"),
    ],
)
def test_bad_tables_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        UniversalCPS().fit(X, [1.0, 2.0])
