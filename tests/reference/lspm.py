"""The LSPM by its definition, in exact rational arithmetic."""

from fractions import Fraction


def decimal(value):
    """The number as the user wrote it."""
    return Fraction(repr(float(value)))


def _dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


class ExactLSPM:
    """Least squares on all n + 1 rows, by Gram–Schmidt. The last row is the test object."""

    def __init__(self, X, y, alpha=0.0, fit_intercept=True):
        self.labels = [decimal(label) for label in y]
        self.rows, width = len(X), len(X[0])
        # The ridge adds rows with squared entry alpha, which enter as weights.
        self.weights = [1] * self.rows + [decimal(alpha)] * width
        columns = [[Fraction(1)] * self.rows + [0] * width] * fit_intercept
        for column in range(width):
            penalty = [int(column == other) for other in range(width)]
            columns.append([decimal(row[column]) for row in X] + penalty)
        self.basis = []
        for column in columns:
            new = self._residuals(column)
            weighted = [weight * value for weight, value in zip(self.weights, new, strict=True)]
            if norm := _dot(weighted, new):
                self.basis.append((new, [value / norm for value in weighted]))
        self.leverages = [
            sum(vector[row] * dual[row] for vector, dual in self.basis) for row in range(self.rows)
        ]

    def _residuals(self, column):
        for vector, dual in self.basis:
            share = _dot(dual, column)
            column = [value - share * part for value, part in zip(column, vector, strict=True)]
        return column

    def bounds(self, label, residual="studentized"):
        """Q(label, 0) and Q(label, 1)."""
        if self.leverages[-1] == 1:
            return 0.0, 1.0
        padding = [0] * (len(self.weights) - self.rows)
        errors = self._residuals([*self.labels, decimal(label), *padding])
        score = {
            "ordinary": lambda e, w: e,
            "deleted": lambda e, w: e / w,
            "studentized": lambda e, w: e * abs(e) / w,  # the signed square keeps the order
        }[residual]
        scores = [score(e, 1 - h) for e, h in zip(errors, self.leverages, strict=False) if h < 1]
        below = sum(other < scores[-1] for other in scores)
        return below / len(scores), (below + scores.count(scores[-1])) / len(scores)
