"""A frame with strings, through a scikit-learn pipeline, judged by group."""

import cps_rs
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

rng = np.random.default_rng(0)
flats = pd.DataFrame(
    {"area": rng.uniform(30, 120, 3000), "district": rng.choice(["docks", "hill", "park"], 3000)}
)
premium = flats["district"].map({"docks": 0, "hill": 400, "park": 150})
spread = flats["district"].map({"docks": 60, "hill": 160, "park": 90})
rent = 12 * flats["area"] + premium + spread * rng.normal(size=len(flats))
past, future = slice(0, 2000), slice(2000, None)

# Both are valid over all flats. Only the second learns that rents vary more on the hill.
for system in [cps_rs.LSPM(), cps_rs.SplitCPS()]:
    encoder = make_column_transformer((OneHotEncoder(), ["district"]), remainder="passthrough")
    model = make_pipeline(encoder, system).fit(flats[past], rent[past])
    dist = cps_rs.predict_distribution(model, flats[future])
    print(system, cps_rs.evaluate(dist, rent[future], by=flats["district"][future]), "", sep="\n")
