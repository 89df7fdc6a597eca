"""Scores a partitioned frame on a Dask cluster."""

from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from cps_rs import LSPM
from distributed import Client, LocalCluster
from sklearn.datasets import load_diabetes


def score(
    part: pd.DataFrame, model: LSPM, seed: int, partition_info: dict[str, Any]
) -> pd.DataFrame:
    dist = model.predict_distribution(part[model.feature_names_in_])
    low, high = dist.interval(0.9)
    # With the seed alone, every partition would draw the same random numbers.
    rng = np.random.default_rng([seed, partition_info["number"]])
    pit = dist.pit(part["target"], rng=rng)
    return pd.DataFrame({"low": low, "high": high, "pit": pit}, index=part.index)


def score_all(frame: dd.DataFrame, model: LSPM, seed: int) -> dd.DataFrame:
    # As one delayed value, the model travels to each worker once, not with each partition.
    shared = dask.delayed(model, traverse=False)
    columns = {"low": float, "high": float, "pit": float}
    return frame.map_partitions(score, shared, seed, meta=columns)


def local_cluster() -> LocalCluster:
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


if __name__ == "__main__":
    patients = load_diabetes(as_frame=True).frame
    training, new = patients[:200], patients[200:]
    fitted = LSPM().fit(training.drop(columns="target"), training["target"])
    with local_cluster() as cluster, Client(cluster):
        print(score_all(dd.from_pandas(new, npartitions=4), fitted, seed=0).compute())
