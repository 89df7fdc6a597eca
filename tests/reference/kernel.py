"""The kernel machine by its definition: refit on all n + 1 rows, and compare scores."""

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel

RESIDUAL_POWERS = {"ordinary": 0.0, "studentized": 0.5, "deleted": 1.0}

#: Each family as scikit-learn computes it, as a function of A, B and gamma.
FAMILIES = {
    "rbf": lambda A, B, gamma: rbf_kernel(A, B, gamma=gamma),
    "exponential": lambda A, B, gamma: Matern(1 / gamma, nu=0.5)(A, B),
    "matern32": lambda A, B, gamma: Matern(1 / gamma, nu=1.5)(A, B),
    "matern52": lambda A, B, gamma: Matern(1 / gamma, nu=2.5)(A, B),
    "polynomial": lambda A, B, gamma: polynomial_kernel(A, B, gamma=gamma),
    "linear": lambda A, B, gamma: linear_kernel(A, B),
}


def wavy(n, seed=0, width=3):
    """Nonlinear rows whose noise grows with the second column."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, width))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + 0.2 * np.exp(X[:, 1] / 2) * rng.normal(size=n)


def scorer(gram, noises, residual="studentized", intercept=True):
    """The matrix that takes the labels of all n + 1 rows to their scores."""
    size = len(gram)
    system, basis = gram + np.diag(noises), np.column_stack([gram, np.ones(size)])
    if intercept:
        system = np.block([[system, np.ones((size, 1))], [np.ones(size), 0.0]])
    hat = basis[:, : len(system)] @ np.linalg.inv(system)[:, :size]
    divisors = np.sqrt(noises) * (1 - np.diag(hat)) ** RESIDUAL_POWERS[residual]
    return (np.eye(size) - hat) / divisors[:, None]


def bounds(to_scores, y, label):
    """Q(label, 0) and Q(label, 1), where no scores tie."""
    *others, own = to_scores @ np.append(y, label)
    below = np.sum(np.array(others) < own)
    return below / (len(y) + 1), (below + 1) / (len(y) + 1)


def breakpoints(to_scores, y, unranked=()):
    """The labels at which the test row's score, which is affine in its label, meets another."""
    gaps = np.delete(to_scores[:-1] - to_scores[-1], list(unranked), axis=0)
    return np.sort(-gaps[:, :-1] @ y / gaps[:, -1])


def warp(values, tuning_values, bend):
    """The documented warp, standardised on the tuning rows."""

    def bent(raw):
        position = (raw - tuning_values.min(axis=0)) / np.ptp(tuning_values, axis=0)
        inside, growth = np.clip(position, 0, 1), np.expm1(bend)
        return (
            np.log1p(growth * inside) + (position - inside) * growth / (1 + growth * inside)
        ) / bend

    return (bent(values) - bent(tuning_values).mean(axis=0)) / bent(tuning_values).std(axis=0)
