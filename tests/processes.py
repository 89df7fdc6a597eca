"""Scripts in processes of their own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")


def run(script, **environment):
    """What a script prints, as JSON, in a process of its own."""
    prelude = f"import json, sys; sys.path.append({str(Path(__file__).parent)!r})\n"
    prelude += "import numpy as np, cps_rs, systems\n"
    done = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(script)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
