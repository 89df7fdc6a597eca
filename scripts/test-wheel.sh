#!/usr/bin/env bash
# Installs a wheel in a clean environment outside the checkout, and runs Python there.
# Usage: test-wheel.sh PYTHON WHEEL_FOLDER DEPENDENCY_GROUP ARGUMENTS...
set -euo pipefail
python=$1 wheels=$(cd "$2" && pwd) group=$3
shift 3
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$checkout"/{examples,pyproject.toml,tests} .

"$python" -m venv environment
environment/bin/python -m pip install --quiet 'pip>=26.2'
environment/bin/python -m pip install --quiet --group "$group" "$wheels"/*.whl
environment/bin/python "$@"
