"""How much to stock: each product's best order is a quantile at a level set by its own margin."""

from functools import partial

import cps_rs
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
rng = np.random.default_rng(0)


def profit(stock: Floats, demand: Floats, price: Floats, cost: Floats) -> Floats:
    return price * np.minimum(stock, demand) - cost * stock


X = rng.uniform(size=(4000, 2))  # the weather and the advertising
demand = 20 + X @ [30, 15] + rng.gamma(2, 8, size=len(X))
past, future = slice(0, 2000), slice(2000, None)
dist = cps_rs.LSPM().fit(X[past], demand[past]).predict_distribution(X[future]).clip(lower=0)

price = rng.uniform(1.2, 8, size=len(dist))
cost = np.ones(len(dist))
# One more unit pays while the chance of selling it exceeds cost / price.
stock = dist.quantile((1 - cost / price)[:, None])[:, 0]

for row in range(3):
    plan = partial(profit, stock[row], price=price[row], cost=cost[row])
    expected = dist[row].expect(plan)[0]
    print(f"Price {price[row]:.2f}: stock {stock[row]:.0f}, expect a profit of {expected:.0f}")

for name, order in [("quantile", stock), ("mean", dist.mean())]:
    earned = profit(order, demand[future], price, cost).mean()
    print(f"Stocking the {name} earned {earned:.1f} per product")
