import os
import signal

import pytest
from cps_rs import _core
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=16,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=1000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# A shell starts a background job with Ctrl-C ignored, and several tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=_core.simd_back_ends())
def simd_back_end(request):
    _core.choose_simd_back_end(_core.simd_back_ends().index(request.param))
    yield
    _core.choose_simd_back_end(0)
