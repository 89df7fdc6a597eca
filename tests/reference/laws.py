"""Laws with known conditional distributions that no linear model fits. A benchmark shares them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import norm, poisson


class Law(NamedTuple):
    """x is uniform on [0, 1], and the system sees `objects(x)`."""

    draw: Callable
    cdf: Callable
    objects: Callable = lambda x: x[:, None]


def normal(mean, spread):
    return Law(
        lambda x, rng: rng.normal(mean(x), spread(x)), lambda x, y: norm.cdf(y, mean(x), spread(x))
    )


def spell(x):
    """Words of 12 letters, nearly all distinct, whose alphabetical order is that of x."""
    digits = (x[:, None] * 4.0 ** np.arange(1, 13)).astype(int) % 4
    return np.array(list("ACGT"))[digits].view("U12")


LAWS = {
    "two modes": Law(
        lambda x, rng: rng.normal(rng.choice([-1, 1], len(x)) * (0.5 + 2 * x), 0.3),
        lambda x, y: (norm.cdf(y, 0.5 + 2 * x, 0.3) + norm.cdf(y, -0.5 - 2 * x, 0.3)) / 2,
    ),
    "changing spread": normal(lambda x: x, lambda x: 0.1 + 2 * x),
    "atoms": Law(
        lambda x, rng: rng.poisson(0.2 + 4 * x**2), lambda x, y: poisson.cdf(y, 0.2 + 4 * x**2)
    ),
    "discontinuity": normal(lambda x: 3.0 * (x > 0.37), lambda x: 0.5),
    "strings": normal(lambda x: np.sin(6 * x), lambda x: 0.5)._replace(objects=spell),
}


def cdf_error(model, law, n, method="fit", seed=0):
    """The mean of |Q − F| over new objects, each at 10 labels drawn from its own law."""
    rng = np.random.default_rng(seed)
    x, new = rng.random(n), rng.random(4000)
    getattr(model, method)(law.objects(x), law.draw(x, rng))
    labels = np.column_stack([law.draw(new, rng) for _ in range(10)])
    found = model.predict_distribution(law.objects(new)).cdf(labels)
    return np.mean(np.abs(found - law.cdf(new[:, None], labels)))
