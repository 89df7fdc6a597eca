"""Logs a model to a local MLflow store, loads it back, and answers a request in JSON.

python examples/serve.py FOLDER
"""

import json
import math
import sys
from pathlib import Path

import cps_rs
import mlflow
import pandas as pd
from sklearn.datasets import load_diabetes


def log(model: cps_rs.AutoCPS, folder: Path) -> str:
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    experiment = mlflow.create_experiment("diabetes", artifact_location=folder.as_uri())
    with mlflow.start_run(experiment_id=experiment):
        logged = mlflow.sklearn.log_model(
            model,
            name="progression",
            serialization_format="skops",
            skops_trusted_types=cps_rs.TRUSTED_TYPES,
            pip_requirements=[f"cps_rs=={cps_rs.__version__}"],
        )
    return str(logged.model_uri)


def answer(model: cps_rs.AutoCPS, request: str) -> str:
    """JSON has no infinity. These two words are read as one by Python and by JavaScript."""
    asked, words = json.loads(request), {math.inf: "Infinity", -math.inf: "-Infinity"}
    dist = model.predict_distribution(pd.DataFrame(asked["rows"]))
    found = zip(dist.median(), *dist.interval(asked["confidence"]), strict=True)
    rows = [
        {
            name: words.get(value, value)
            for name, value in zip(["median", "lower", "upper"], own, strict=True)
        }
        for own in found
    ]
    return json.dumps(rows, allow_nan=False)


if __name__ == "__main__":
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    loaded = mlflow.sklearn.load_model(
        log(cps_rs.AutoCPS().fit(X[1:], y[1:]), Path(sys.argv[1]).resolve())
    )
    for confidence in (0.9, 0.999):
        print(
            answer(loaded, json.dumps({"rows": X[:1].to_dict("records"), "confidence": confidence}))
        )
