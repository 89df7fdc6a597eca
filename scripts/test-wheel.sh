#!/usr/bin/env bash
# Installs the wheel from dist/ in a clean environment outside the checkout, and runs the demo.
# With "oldest" as the second argument, also runs the tests on the oldest supported libraries.
set -euo pipefail
python=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$checkout"/{README.md,docs,examples,pyproject.toml,tests} .

"$python" -m venv environment
environment/bin/python -m pip install --quiet 'pip>=25.1'
if [[ ${2:-} == oldest ]]; then
    environment/bin/python -m pip install --quiet --group oldest --group test "$checkout"/dist/*.whl
    OMP_NUM_THREADS=1 environment/bin/pytest --quiet --numprocesses auto
else
    environment/bin/python -m pip install --quiet --group demo "$checkout"/dist/*.whl
fi
environment/bin/python examples/demo.py
