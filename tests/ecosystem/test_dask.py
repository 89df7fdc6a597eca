"""The Dask example, on two worker processes."""

import runpy
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from systems import SYSTEMS, data, make

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_scoring.py"


def test_a_cluster_gives_the_answers_of_one_process():
    example = runpy.run_path(str(EXAMPLE))
    X, y = data(200)
    training = pd.DataFrame(X, columns=["a", "b", "c"])
    new = pd.concat([training[:30].assign(target=y[:30])] * 4, ignore_index=True)
    with example["local_cluster"]() as cluster, Client(cluster):
        for name in SYSTEMS:
            model = make(name).fit(training, y)
            found = example["score_all"](dd.from_pandas(new, npartitions=4), model, 7).compute()
            parts = [
                example["score"](new[30 * number :][:30], model, 7, {"number": number})
                for number in range(4)
            ]
            pd.testing.assert_frame_equal(found, pd.concat(parts))
            # The partitions hold the same rows, so only their random numbers can differ.
            assert len(np.unique(found["pit"])) == len(new)
