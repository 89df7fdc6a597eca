"""For each row, the action with the highest expected utility: which oven load to bake."""

import cps_rs
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
LOADS = np.array([0, 20, 40, 60, 80, 120])
rng = np.random.default_rng(0)


def profit(demand: Floats, load: Floats, price: Floats) -> Floats:
    """Each loaf costs 1, and lighting the oven 15. What is not sold is lost."""
    return price * np.minimum(demand, load) - load - 15 * (load > 0)


X = rng.uniform(size=(4000, 2))  # the weather and the advertising
demand = X @ [30, 15] + rng.gamma(1.5, 16, size=len(X))
past, future = slice(0, 2000), slice(2000, None)
dist = cps_rs.LSPM().fit(X[past], demand[past]).predict_distribution(X[future]).clip(lower=0)
price = rng.uniform(1.2, 8, size=len(dist))

# One column for each action, and one row for each day.
expected = np.column_stack([dist.expect(profit, args=(load, price)) for load in LOADS])
best = LOADS[expected.argmax(axis=1)]
for day in range(3):
    print(f"Price {price[day]:.2f}: bake {best[day]}, and expect {expected[day].max():.0f}")

# The usual shortcut acts as if the demand were sure to be its mean.
shortcut = LOADS[profit(dist.mean()[:, None], LOADS, price[:, None]).argmax(axis=1)]
plans = {"expected profit": best, "profit at the mean": shortcut}
earned = {name: profit(demand[future], loads, price).mean() for name, loads in plans.items()}
for name, amount in earned.items():
    print(f"Choosing by {name} earned {amount:.1f} a day")
