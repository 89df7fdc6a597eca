"""A column has one reading. Text gives what clean data gives, or a message names the column."""

import datetime as dt
import enum
import pickle
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cps_rs import CPSWarning, _core
from cps_rs._tables import cells, choosing, frames, review, schema
from cps_rs._tables.encoder import TableEncoder
from cps_rs._tables.keys import key_of
from cps_rs._tables.readings import Dates, Durations, Levels, Numbers
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("error::cps_rs.CPSWarning")

RNG = np.random.default_rng(0)
N = 300
AMOUNTS = RNG.uniform(-4000, 2e6, N).round(2)
WHOLE = RNG.integers(500, 5000, N)
TIMES = pd.Timestamp("2019") + pd.to_timedelta(RNG.integers(0, 2 * 10**6, N), "min")
DAYS, MONTHS = TIMES.normalize(), TIMES.to_period("M").to_timestamp()
STATES = RNG.choice(["NY", "CA", "São Paulo"], N)
NOISE = RNG.normal(size=N)


def frame(column):
    return pd.DataFrame({"col": column})


def learn(X, y=NOISE):
    X = X if hasattr(X, "columns") else frame(X)
    encoder = TableEncoder.learn(X, y, np.arange(len(y)), np.random.default_rng(0)).encoder
    review.review(encoder.schema, X)
    return encoder


def read(encoder, column):
    return encoder.schema.read(frame(column))[:, 0]


def written(form, values=AMOUNTS, marks=",."):
    return [form.format(value).translate(str.maketrans(",.", marks)) for value in values]


def seconds(times):
    return np.asarray(times, "M8[s]").astype(float)


@pytest.mark.parametrize(
    "form",
    [
        "{:.2f}",
        "{:,.2f}",
        "${:,.2f}",
        "{:,.2f} €",
        "EUR {:,.2f}",
        "{:,.2f} kg",
        "{:.2f}%",
        "{:.10e}",
        " {:+.2f} m2",
    ],
)
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'.", "\u202f,"])
def test_numbers_in_any_convention(form, marks):
    text = written(form, marks=marks)
    assert_allclose(read(learn(text), text), AMOUNTS)


@pytest.mark.parametrize(
    ("word", "value"),
    [("(1,200.50)", -1200.5), ("12,34,567.5", 1234567.5), ("−3", -3), ("7.5-", -7.5), (".5", 0.5)],
)
def test_signs_and_groups(word, value):
    assert Numbers(".").value_of(word) == value


@pytest.mark.parametrize("word", ["1,23", "0,125", "1.2.3", "1_000", "inf", "5-10", "<5", "5 kg"])
def test_a_word_outside_the_convention_is_not_guessed(word):
    assert Numbers(".").value_of(word) == -np.inf


@pytest.mark.parametrize(
    ("form", "times"),
    [
        *((form, DAYS) for form in ["%d.%m.%y", "%m/%d/%y", "%d/%m/%Y", "%Y/%m/%d"]),
        *((form, DAYS) for form in ["%b %d %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y%m%d", "%d-%b-%y"]),
        *((form, MONTHS) for form in ["%Y-%m", "%m/%Y", "%B %Y", "%b-%y"]),
        *((form, TIMES) for form in ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M"]),
        ("%a, %d %b %Y %H:%M:%S GMT", TIMES),
        ("%d/%b/%Y:%H:%M:%S -0500", TIMES),
    ],
)
def test_dates_in_any_form(form, times):
    encoder = learn(times.strftime(form))
    assert encoder.schema.roles == ["date"]
    assert_array_equal(read(encoder, times.strftime(form)), seconds(times))


@pytest.mark.parametrize("unit", "YQMWD")
def test_a_period_is_its_start(unit):
    periods = TIMES.to_period(unit)
    assert_array_equal(read(learn(periods), periods), seconds(periods.start_time))
    assert_array_equal(schema.read_times(pd.Series(periods), "col"), seconds(periods.start_time))


@pytest.mark.parametrize(
    ("train", "serve", "clean"),
    [
        (WHOLE, written("{:,}", WHOLE), WHOLE),
        (WHOLE, written("{:,}", WHOLE, ".,"), WHOLE),
        (written("{:,}", WHOLE, ".,"), WHOLE, WHOLE),
        (AMOUNTS, written("{:,.2f} €", marks=".,"), AMOUNTS),
        (written("{:,.2f}", marks=".,"), AMOUNTS.astype(str), AMOUNTS),
        (written("{} kg"), AMOUNTS, AMOUNTS),
        (NOISE > 0, (NOISE > 0).astype(str), NOISE > 0),
        (DAYS, DAYS.strftime("%d/%m/%Y"), seconds(DAYS)),
        (DAYS.strftime("%d/%m/%Y"), DAYS.strftime("%b %d, %Y"), seconds(DAYS)),
        (DAYS.strftime("%m/%d/%Y"), DAYS.date, seconds(DAYS)),
        (TIMES.time, TIMES.strftime("%I:%M %p"), (TIMES - DAYS).total_seconds()),
    ],
)
def test_another_form_with_one_meaning_is_converted(train, serve, clean):
    assert_array_equal(read(learn(train), serve), clean)


@pytest.mark.parametrize(
    ("train", "serve"),
    [
        (written("{}%"), AMOUNTS / 100),
        (written("{}%"), written("{}")),
        (AMOUNTS, written("{}%")),
        (written("{} kg"), written("{} lb")),
        (WHOLE, ["1,234"]),
        (WHOLE, ["1.234"]),
        (WHOLE, [1000, "many"]),
        (DAYS, ["02/03/2020"]),
        (DAYS, [20200203]),
        (DAYS.strftime("%d/%m/%Y"), DAYS.strftime("%m/%d/%Y")),
        (TIMES, TIMES.tz_localize("Asia/Tokyo")),
        (TIMES.tz_localize("Asia/Tokyo"), TIMES),
        (TIMES - DAYS, WHOLE),
    ],
)
def test_another_form_with_two_meanings_is_refused(train, serve):
    with pytest.raises(ValueError, match=r"X has .* column 'col', which held .*; convert"):
        read(learn(train), serve)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (MONTHS.strftime("%d/%m/%Y"), r"two ways: .* taken as \d+-\d+-01,"),
        (DAYS.strftime("%y-%m-%d"), f"two ways: .* taken as {DAYS[0].date()},"),
        (written("{:,}", 1000 + WHOLE), "two ways"),
        ([*written("{}")[1:], "<0.1"], "'<0.1' count as missing"),
        ([f"{value} {'kg' if value % 2 else 'g'}" for value in WHOLE], "looks like numbers"),
        ([f"{value}-{value + 9}" for value in WHOLE], "looks like numbers"),
        (DAYS.strftime("%d mois%m %Y"), "looks like numbers or dates"),
        (written("about {}"), "looks like numbers"),
        (pd.Categorical(AMOUNTS), "declared a category"),
    ],
)
def test_a_doubtful_column_is_named(column, message):
    with pytest.warns(CPSWarning, match=f"'col'.*{message}"):
        learn(column)


@pytest.mark.parametrize(
    "form", ["A-{:05}", "user{}@mail.test", "555-{0}-{0}", "{:032x}", "ORD-2024-{}"]
)
def test_an_identifier_is_unused_without_a_word(form):
    assert learn(written(form, WHOLE * 7919**3)).schema.roles == ["unused"]


@pytest.mark.parametrize(
    ("train", "serve"),
    [
        (STATES, np.char.add(np.char.swapcase(STATES), " ")),
        ((NOISE > 0).astype(str), NOISE > 0),
        (written("{:05}", WHOLE % 5), WHOLE % 5),
        (pd.Categorical(WHOLE % 5), WHOLE % 5.0),
        (pd.Categorical(WHOLE % 5), written("{}.0", WHOLE % 5)),
    ],
)
def test_a_category_is_known_in_any_spelling(train, serve):
    encoder = learn(train)
    assert encoder.schema.roles == ["category"]
    assert_array_equal(read(encoder, serve), read(encoder, train))


def test_spellings_are_one_category_unless_the_labels_tell_them_apart():
    column = np.where(WHOLE % 2, STATES, np.char.lower(STATES))
    assert len(set(read(learn(column), column))) == 3
    assert len(set(read(learn(column, NOISE + WHOLE % 2), column))) == 6


@pytest.mark.parametrize(
    "X",
    [
        frame(pd.Categorical(WHOLE % 5)),
        pl.DataFrame({"col": written("{}", WHOLE % 5)}, {"col": pl.Categorical}),
        pl.DataFrame({"col": written("{}", WHOLE % 5)}, {"col": pl.Enum(list("43210"))}),
        pa.table({"col": pa.array(WHOLE % 5).dictionary_encode()}),
        frames.from_records({"col": pd.Categorical(WHOLE % 5)}, None),
    ],
)
def test_a_declared_category_is_one(X):
    assert learn(frames.join([frames.take(X, np.arange(N // 2))] * 2)).schema.roles == ["category"]


def test_a_batch_of_new_categories_is_named_unless_they_are_usual():
    encoder = learn(STATES)
    assert np.isnan(encoder.features(frame(["NY", "CA", "Ely"]))[:, 0]).tolist() == [0, 0, 1]
    with pytest.warns(CPSWarning, match="'col' has mostly categories.*'New York'"):
        read(encoder, ["New York", "California", "NY"])
    shops = RNG.integers(400, size=N)
    read(learn(written("s{}", shops), np.sin(shops)), ["s401", "s402"])


def test_far_values_are_named_and_a_long_tail_is_not():
    for column, far in (
        (WHOLE, [*WHOLE, -99999]),
        (WHOLE, WHOLE * 10),
        (WHOLE, WHOLE / 100),
        (DAYS, [dt.date(2027, 1, 1)]),
    ):
        with pytest.warns(CPSWarning, match="'col' has values far beyond"):
            read(learn(column), far)
    for seed in range(20):
        values = np.random.default_rng(seed).lognormal(size=2 * N)
        read(learn(values[:N]), values[N:])


def test_rare_words_are_kept_only_if_the_labels_follow_them():
    ids = RNG.integers(100, size=N)
    X = pd.DataFrame({"col": written("user{}@", ids), "x": NOISE})
    assert b"user" not in pickle.dumps(learn(X, NOISE + RNG.normal(size=N)))
    encoder = learn(X, 10 * NOISE + np.sin(ids))
    assert encoder.sources.tolist() == [1, 0, 0, 0, 0, -1]
    assert np.flatnonzero(encoder.level_counts).tolist() == [4]
    assert len(set(encoder.features(X)[:, 4])) == len(set(ids)) == encoder.level_counts[4] - 1


def test_text_with_offsets_follows_the_clock_through_its_change():
    winter = [f"2024-01-{day:02}T08:00-05:00" for day in range(1, 31)] * 10
    with schema.quietly():
        found = read(learn(winter), ["2024-07-01T08:00-04:00", "2024-01-05T13:00Z"])
    assert_array_equal(found, seconds(["2024-07-01T08:00", "2024-01-05T08:00"]))


ITEMS = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.decimals(allow_nan=False), st.dates(),
    st.datetimes(), st.timedeltas(), st.text("0123456789.,-/: %aAqe", max_size=12),
)  # fmt: skip
READINGS = [Numbers(), Numbers(",", "%"), Dates("dmy"), Durations(), Levels(["a", "1", "A"])]


@given(st.lists(ITEMS, max_size=30))
def test_the_core_reads_each_item_as_its_reading_does(column):
    for reading in READINGS:
        assert_array_equal(choosing.values_of(reading, column), list(map(reading.value_of, column)))


@given(st.lists(st.integers(-(10**9), 4 * 10**9), min_size=1, max_size=30))
def test_a_zoned_column_is_read_as_its_items_are(instants):
    instants = np.array([*instants, *range(1_730_602_800, 1_730_620_000, 1800), np.nan])
    column = cells.Zoned(instants, ZoneInfo("America/New_York"))
    for reading in Dates(zone="Australia/Lord_Howe"), Dates(offsets=(0.0, 0.0)), Dates():
        literal = list(map(reading.value_of, cells.listed(column)))
        assert_array_equal(choosing.values_of(reading, column), literal)


@given(st.lists(st.floats(-1e13, 1e13), min_size=1))
def test_date_parts_equal_numpys(listed):
    values, out = np.array(listed), np.empty((len(listed), 5))
    _core.FeatureLayout(numeric=[], date_parts=[(0, [0, 1, 2, 3])], categories=[]).fill(
        values[:, None], out
    )
    days = np.floor(values / 86_400)
    dates = days.astype("M8[D]")
    of_month, of_year = dates - dates.astype("M8[M]"), days * 86_400 / (365.2425 * 86_400) % 1
    literal = [values % 86_400 / 3600, (days + 3) % 7, of_month.astype(float), of_year, 0 * days]
    assert_array_equal(out.T, literal)


class Size(enum.Enum):
    SMALL = "s"


def test_keys_are_equal_just_where_their_values_are():
    day = dt.date(2024, 1, 1)
    classes = [
        [1, 1.0, "1", "1.0", True, Decimal("1.00"), np.int8(1), b"1"],
        [0.1, "0.1", Decimal("0.10"), np.float32(0.1)],
        [day, "2024-01-01", pd.Timestamp(day), np.datetime64(day), pd.Period("2024Q1")],
        [Size.SMALL, "s"],
        [2**60 + 1, str(2**60 + 1)],
        [(1, "a"), ("1", "a")],
        [None, np.nan, pd.NaT],
        *([own] for own in ["01", "0.10", "S", 2**60]),
    ]
    keys = [set(map(key_of, own)) for own in classes]
    assert {len(own) for own in keys} == {1}
    assert len(set.union(*keys)) == len(classes)
    assert all(key_of(key) == key for key in set.union(*keys))
