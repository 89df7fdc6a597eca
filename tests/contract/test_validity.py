"""R1a, R1b and R2, for every system whose guarantee is exact."""

from cps_rs.testing import bags, check_r1a, check_r1b, check_r2
from hypothesis import given

from systems import every_exact_system, make


@every_exact_system
@given(bag=bags(max_rows=20))
def test_q_is_monotone(name, bag):
    check_r1a(make(name), *bag)


@every_exact_system
@given(bag=bags(max_rows=20))
def test_q_runs_from_zero_to_one(name, bag):
    check_r1b(make(name), *bag)


@every_exact_system
@given(bag=bags())
def test_q_is_exactly_uniform(name, bag):
    check_r2(make(name), *bag)
