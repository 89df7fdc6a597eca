"""DriftMonitor: fair bets, false alarms, detection and saved state."""

import copy
import pickle

import numpy as np
import pytest
from cps_rs import DempsterHill, DriftMonitor
from scipy import stats


def monitored(pit, false_alarm=0.01):
    monitor = DriftMonitor(false_alarm)
    monitor.update(pit)
    return monitor


def changing_pit(quiet, after, shift=0.0, spread=1.0, seed=0):
    """The online values of labels that are standard normal at first."""
    rng = np.random.default_rng(seed)
    y = np.concatenate([rng.normal(size=quiet), rng.normal(shift, spread, size=after)])
    return DempsterHill().predict_online(None, y, rng=rng).pit


@pytest.mark.parametrize("past", [[], [0.3], [0.99] * 20, [0.5] * 400, [0.001] * 400])
def test_the_next_bet_is_exactly_fair(past):
    # The payoffs are polynomials of degree 31 on each half, which this rule integrates exactly.
    nodes, weights = np.polynomial.legendre.leggauss(16)
    values = np.concatenate([nodes + 1, nodes + 3]) / 4
    growth = [monitored([*past, p]).log_martingale - monitored(past).log_martingale for p in values]
    assert np.exp(growth) @ np.tile(weights, 2) / 4 == pytest.approx(1, abs=1e-11)


@pytest.mark.parametrize("labels", ["normal", "counts"])
def test_false_alarms_are_no_more_frequent_than_stated(labels):
    rng, streams, p_values = np.random.default_rng(0), 500, []
    for _ in range(streams):
        y = rng.normal(size=500) if labels == "normal" else rng.poisson(1, size=500)
        p_values.append(monitored(DempsterHill().predict_online(None, y, rng=rng)).p_value)
    for level in [0.01, 0.05, 0.2, 0.5]:
        assert np.sum(np.array(p_values) <= level) <= stats.binom.isf(1e-3, streams, level)


@pytest.mark.parametrize(
    ("shift", "spread", "change", "patience"),
    [
        (1, 1, "higher", 100),
        (-1, 1, "lower", 100),
        (0.3, 1, "higher", 1000),
        (0, 2, "wider", 100),
        (0, 0.5, "narrower", 150),
        (6, 1, "higher", 10),
    ],
)
def test_a_change_is_found_and_named(shift, spread, change, patience):
    monitor = monitored(changing_pit(3000, patience, shift, spread))
    assert monitor.alarm
    assert monitor.alarm_step >= 3000
    assert monitor.change == change


@pytest.mark.parametrize(("shift", "spread"), [(1, 1), (0, 2)])
def test_it_still_reacts_after_a_million_quiet_steps(shift, spread):
    rng = np.random.default_rng(0)
    monitor = monitored(rng.random(10**6))
    assert (monitor.alarm, monitor.change) == (False, None)
    assert monitor.update(stats.norm.cdf(rng.normal(shift, spread, size=120)))


def test_the_alarm_is_the_first_crossing_and_stays_raised():
    pit = np.concatenate([np.ones(20), np.random.default_rng(0).random(20_000)])
    monitor = monitored(pit, 0.05)
    assert monitor.alarm_step == np.flatnonzero(monitor.history >= np.log(20))[0]
    assert monitor.log_martingale == monitor.history[-1] < monitor.log_threshold
    assert monitor.p_value == pytest.approx(np.exp(-monitor.history.max()))
    assert f"alarm at step {monitor.alarm_step} in 20,020 steps" in repr(monitor)


@pytest.mark.parametrize("value", [0.0, 0.5, 1.0])
def test_extreme_values_never_overflow(value):
    history = monitored(np.full(10_000, value)).history
    assert np.isfinite(history).all()
    assert np.all(np.diff(history) > 0)
    assert history[-1] > 30_000


def test_chunks_and_pickling_change_nothing():
    pit = changing_pit(1000, 1000, shift=4)
    whole, pieces = monitored(pit), DriftMonitor()
    for chunk in np.split(pit, [0, 1, 2, 700, 700, 1003, 1500, 1501]):
        pieces = pickle.loads(pickle.dumps(pieces))
        pieces.update(float(chunk[0]) if len(chunk) == 1 else chunk)
    np.testing.assert_array_equal(pieces.history, whole.history)
    assert (repr(pieces), pieces.change) == (repr(whole), whole.change)


def test_copies_and_histories_are_independent_of_the_monitor():
    monitor = monitored([0.9, 0.8])
    before, held = monitor.history, monitor.history
    copy.copy(monitor).update([0.1] * 5)
    held[:] = 7
    monitor.update(0.5)
    np.testing.assert_array_equal(monitor.history[:-1], before)


@pytest.mark.parametrize("bad", [[0.5, np.nan], [0.5, 1.5], -0.1, None, ["a"], np.ones((2, 2))])
def test_a_refused_call_changes_nothing(bad):
    monitor = monitored([0.2, 0.4])
    with pytest.raises(ValueError, match="pit has"):
        monitor.update(bad)
    monitor.update(0.6)
    np.testing.assert_array_equal(monitor.history, monitored([0.2, 0.4, 0.6]).history)


@pytest.mark.parametrize("bad", [0, 1, 5, -0.1, np.nan, "0.01", None, True])
def test_a_bad_false_alarm_probability_is_refused(bad):
    with pytest.raises(ValueError, match="false_alarm is"):
        DriftMonitor(bad)


def test_damaged_or_newer_state_is_refused():
    state = monitored([0.2, 0.4]).__getstate__()
    with pytest.raises(ValueError, match="upgrade"):
        DriftMonitor().__setstate__({**state, "format_version": 99})
    state["state"]["accounts"][0] += 1
    with pytest.raises(ValueError, match="damaged"):
        DriftMonitor().__setstate__(state)
