"""One track of AdaptiveCPS, written out step by step, for labels that never repeat."""

import copy
import functools
from types import SimpleNamespace

import numpy as np
from scipy import stats
from sklearn.isotonic import isotonic_regression

BIAS_RATES = np.array([1, 0.16, 0.021, 0.0027])
SIZE_RATES = np.array([1, 0.29, 0.056, 0.007, 0.00007])
SPANS = 2 ** np.arange(10)
_UPPER = 0.5 * 1.105 ** np.arange(65) - 0.5
EDGES = np.concatenate([-_UPPER[:0:-1], _UPPER])


def moved(mean, value, rate, count):
    return mean + np.maximum(rate, 1 / count) * (value - mean)


class Cycle:
    def __init__(self):
        self.recent, self.products, self.weights = np.zeros(401), np.zeros(401), np.zeros(400)

    def predict(self, lead):
        weights = self.weights[lead:]
        return weights @ self.recent[: len(weights)] / (np.abs(weights).sum() + 0.15)

    def learn(self, value, count, late):
        self.recent = np.append(value, self.recent[:-1])
        self.products += value * self.recent
        if count % 16 == 0:
            self.products *= 1 - 16 / 2000
            correlations = self.products[1:] / (self.products[0] + 1)
            chance = 4.5 * np.sqrt((1 + 0.1 * late) / min(count, 2000))
            self.weights = np.sign(correlations) * np.maximum(np.abs(correlations) - chance, 0)
            self.weights[0] = 0


class Fit:
    """Of errors on corrections that are about `span` labels old."""

    def __init__(self, span):
        self.span, self.count, self.means = span, 0, np.zeros(3)

    def learn(self, error, correction, slope, scale):
        lasting, recent = correction
        recent, rest = (min(max(own / scale, -100), 100) for own in (recent, error - lasting))
        self.count += 1
        own = np.array([recent**2, recent * rest, abs(rest - slope * recent)])
        self.means = moved(self.means, own, 0.0005, self.count)

    @property
    def spans(self):
        return min(self.count, 2000) / self.span

    def slope(self, prior):
        square, product, _ = self.spans * self.means
        return min(max((product + prior) / (square + 1), 0), 100)


class Leads:
    def __init__(self):
        self.judged, self.batched = ([Fit(span) for span in SPANS] for _ in range(2))
        self.corrections, self.usual, self.shares, self.since_prompt = [], 0.0, np.zeros(10), 0

    @staticmethod
    @functools.cache
    def weights(lead):
        return np.array([np.interp(lead, 1.5 * (SPANS - 1), rung) for rung in np.eye(10)])

    def slopes(self):
        found = [self.judged[0].slope(1.0)]
        for fit in self.judged[1:]:
            found.append(min(fit.slope(found[-1]), found[-1]))
        return np.array(found)

    def sizes(self):
        found = [max(self.judged[0].means[2], 0.01)]
        for fit in self.judged[1:]:
            grown = found[-1] * min(np.sqrt(found[-1] / found[-3:][0]), 2)
            found.append(max(fit.means[2], found[-1]) if fit.spans >= 2 else grown)
        return np.array(found)

    @property
    def is_ready(self):
        return len(self.corrections) >= 16

    def reach(self, lead):
        """The gain on the recent correction, the widening, and the lead beyond the usual one."""
        if not self.is_ready or (lead == self.usual and not self.since_prompt):
            return None
        slopes, sizes, weights = self.slopes(), self.sizes(), self.weights(lead)
        own_slopes = [fit.slope(prior) for fit, prior in zip(self.batched, slopes, strict=True)]
        spans, seen = np.array([(fit.spans, fit.means[2]) for fit in self.batched]).T
        widening = weights @ ((spans * seen + 4 * sizes) / (spans + 4)) / (self.shares @ sizes)
        gain = weights @ own_slopes - self.shares @ slopes
        return gain, np.clip(widening, 0.01, 100), max(lead - self.usual, 0)

    def is_batched(self, lead):
        before, self.since_prompt = self.since_prompt, self.since_prompt + 1 if lead else 0
        return self.is_ready and (self.since_prompt <= lead if lead else before > 0)

    def learn(self, lead, error, scale, correction):
        count = len(self.corrections) + 1
        self.usual = moved(self.usual, lead, 0.0005, count)
        self.shares = moved(self.shares, self.weights(lead), 0.0005, count)
        for fit, slope in zip(self.judged, self.slopes(), strict=True):
            if (left_by := (count // fit.span - 1) * fit.span) > 0:
                fit.learn(error, self.corrections[left_by - 1], slope, scale)
        self.corrections.append(correction)


class Errors:
    """The centre and the scale."""

    def __init__(self):
        self.mix = np.tile([0.04, 0.12, 0.28, 0.28, 0.28], (4, 1)) / 4
        self.cycles, self.era, self.shift = (Cycle(), Cycle()), 0, 0.0
        self.former, self.evidence = None, 0.0
        self.restart(0.0)

    def restart(self, scale):
        self.era, self.count, self.first, self.run = self.era + 1, 0, [], []
        self.sizes, self.means = np.full((4, 5), scale), np.zeros(4)
        self.gram, self.moments, self.slopes = np.zeros((8, 8)), np.zeros(8), np.zeros(8)
        self.before_last = self.last = self.mean = self.low = 0.0
        self.usual = np.zeros(3)

    def outlook(self, forecast, spread, lead):
        row = SimpleNamespace(forecast=forecast, centre=forecast + self.shift, era=0)
        row.spread = max(forecast - self.low, 0) * (self.count > 0) if spread is None else spread
        row.change = (row.centre - self.last) * (self.count > 0)
        row.scale, row.factors, row.features = self.sizes[0, 3], np.ones(4), np.zeros(8)
        if len(self.first) == 6:
            least, unit = 0.3 * row.scale + 1e-12 * abs(self.mean), row.scale
            own = np.array([forecast - self.mean, row.spread + least, row.change])
            height, spread, change = np.clip(own / (self.usual + least), -4, 4)
            movement = min((abs(row.change) + least) / (self.usual[2] + least), 4)
            error, size = (cycle.predict(lead) for cycle in self.cycles)
            others = unit * np.array([height, change, 2 * error])
            row.features = np.array([*self.means, self.before_last, *others])
            row.factors[1:] = max(spread, 0.1), 0.2 + 0.8 * movement, max(1 + size, 0.1)
            row.experts, row.era = self.sizes * row.factors[:, None], self.era
            row.centre += self.slopes @ row.features
            row.scale = max(np.sum(self.mix * row.experts), 1e-3 * self.sizes[0, 4])
        return row

    def correction(self, row):
        """Its lasting part, and its recent one."""
        deviations = row.features[:5] - row.features[3]
        recent = self.slopes[:5] @ deviations + self.slopes[6] * row.features[6]
        return self.slopes[:5].sum() * row.features[3], recent

    def unexplained(self, row):
        return self.means[0] - self.slopes[[5, 7]] @ row.features[[5, 7]]

    def extend(self, row, gain, widening, excess):
        row.centre += gain * self.correction(row)[1]
        kept, steady = (1 - SIZE_RATES[:3]) ** excess, row.experts[:, 3:4]
        row.experts[:, :3] = kept * row.experts[:, :3] + (1 - kept) * steady
        row.scale = widening * max(np.sum(self.mix * row.experts), 1e-3 * self.sizes[0, 4])
        row.experts, row.factors = widening * row.experts, widening * row.factors

    def law(self, row):
        return row.forecast + self.shift + self.means[1], self.sizes[0, 3]

    def go_back_if_due(self, row, label):
        (before, scale), (now, own_scale) = self.former.law(row), self.law(row)
        ratio = abs(label - now) / own_scale - abs(label - before) / scale
        self.evidence = max(self.evidence + min(ratio + np.log(own_scale / scale), 7), 0)
        self.evidence *= abs(label - before) <= 20 * scale
        if self.evidence > 12:
            kept = {"era": self.era + 1, "cycles": self.cycles, "run": [], "former": None}
            vars(self).update(vars(self.former) | kept)

    def learn(self, row, label, late):
        if self.former:
            self.go_back_if_due(row, label)
        plain, steady, is_open = row.forecast + self.shift, self.sizes[0, 3], len(self.first) < 6
        is_current = row.era == self.era
        centre = row.centre if is_current else plain
        error, usual = label - centre, max(steady, row.scale * is_current)
        self.run = [] if is_open or abs(error) <= 20 * usual else [*self.run, label - plain]
        if len(self.run) > 1:
            if len(self.run) >= 3 + late:
                if not self.former or self.count >= min(32, self.former.count):
                    self.former = copy.copy(self)
                self.evidence = 0.0
                is_shift = min(self.run) > 0 or max(self.run) < 0
                self.shift += min(self.run, key=abs) * is_shift
                self.restart(steady if is_shift else abs(label - plain))
            for cycle in self.cycles:
                cycle.learn(0.0, 1, late)
            return None
        self.count += 1
        self.follow(row, np.inf if is_open else 20 * (self.usual[0] + self.usual[2] + steady))
        if is_open:
            self.first, self.last = sorted([*self.first, abs(error)]), label
            limit = 20 * self.first[(len(self.first) - 1) // 2]
            self.sizes[:] = np.minimum(self.first, limit).mean()
            return None
        clipped = np.clip(error, -5 * usual, 5 * usual)
        target, size = centre - plain + clipped, abs(clipped)
        if is_current:
            self.regress(row, target, late)
            pull = 0.03 * min(size / row.scale - 1, 4) / np.sqrt(1 + 0.1 * late)
            self.mix = self.mix * (1 + pull * np.minimum(row.experts / row.scale - 1, 4)) + 1e-6
            self.mix /= self.mix.sum()
        unexplained = error + self.slopes[7] * row.features[7]
        self.cycles[0].learn(np.clip(unexplained / steady, -8, 8), self.count, late)
        self.cycles[1].learn(min(size / steady, 5) - 1, self.count, late)
        self.before_last, self.last = self.means[0], centre + clipped
        self.means = moved(self.means, target, BIAS_RATES, self.count)
        self.sizes = moved(self.sizes, size / row.factors[:, None], SIZE_RATES, self.count)
        return error / row.scale if is_current else None

    def follow(self, row, reach):
        forecast = np.clip(row.forecast, self.mean - reach, self.mean + reach)
        self.mean = moved(self.mean, forecast, 0.007, self.count)
        spread, change = min(row.spread, self.usual[1] + reach), min(abs(row.change), reach)
        own = np.array([abs(forecast - self.mean), spread, change])
        self.usual = moved(self.usual, own, 0.007, self.count)
        risen = self.low + 0.0005 * (forecast - self.low)
        self.low = forecast if self.count == 1 else min(risen, forecast)

    def regress(self, row, target, late):
        miss = abs(target - self.slopes @ row.features)
        unit = (
            min(row.scale, 1.5 * self.sizes[0, 3]) + 0.05 * np.abs(row.features).max() + 0.3 * miss
        )
        x, kept = row.features / unit, 1 - 1 / (2000 * (1 + 0.1 * late))
        self.gram = kept * self.gram + np.outer(x, x)
        self.moments = kept * self.moments + x * target / unit
        ridged = self.gram + 8 * (1 + 0.25 * late) * np.eye(8)
        right = self.moments - np.triu(ridged, 1) @ self.slopes
        self.slopes = np.linalg.solve(np.tril(ridged), right)


class Series:
    def __init__(self, levels, rate):
        self.levels, self.rate, self.errors = np.array(levels), rate, Errors()
        self.chance = 2 * np.sqrt(self.levels * (1 - self.levels))
        self.offsets = np.zeros(len(levels))
        self.counts = np.diff(stats.t.cdf(EDGES, 4))
        self.counts *= 40 / self.counts.sum()
        self.learned, self.late, self.stretch, self.trust = 0, 0.0, 0.0, 0.5
        self.held, self.clock, self.leads, self.least = [], 0, Leads(), np.inf
        self.refresh()

    def refresh(self):
        shares = np.append(0, np.cumsum(self.counts)) / self.counts.sum()
        self.shape = np.interp(self.levels, shares, EDGES)

    def issue(self, forecast, delay, spread=None, given=None):
        """The row's `quantiles` are None if there is no scale yet."""
        lead = sum(due <= self.clock + delay for due, _, _ in self.held)
        row, n, support = (
            self.errors.outlook(forecast, spread, lead),
            self.learned,
            self.errors.count,
        )
        if (reach := self.leads.reach(lead)) and row.era:
            self.errors.extend(row, *reach)
        row.lead, row.given_spread = lead, spread
        row.floor = 0.0 if n >= 8 and self.least >= 0 else -np.inf
        row.learned, row.due, row.quantiles, row.gaps = n, self.clock + delay, None, 0.0
        if spread and len(self.errors.first) < 6 and n < 32:
            row.scale = (n * row.scale + 2 * min(spread, 10 * row.scale)) / (n + 2) if n else spread
            support += 3
        if row.scale > 0:
            base = self.shape * (1 + (1.5 + self.late / 2) / (max(support, 1) + self.late / 4))
            if given is not None:
                row.gaps = np.clip((given - row.centre) / row.scale - base, -10, 10)
            base += self.trust * row.gaps
            base *= 1 + self.stretch * np.minimum(2 - 2 * self.chance, 1)
            base += self.damped_offsets() - self.offsets
            row.base = row.centre + row.scale * base
            row.quantiles = row.centre + row.scale * isotonic_regression(base + self.offsets)
        return row

    def damped_offsets(self):
        """Three straight pieces, with the slopes gain / 20, gain and 1."""
        n, size = min(self.learned, 5000), np.abs(self.offsets)
        slack, gain = self.rate * n / 100 * self.chance, 1 / (1 + self.late * n / 20_000)
        near, far = np.minimum(size, slack), np.maximum(size - slack - 1 / gain, 0)
        return np.sign(self.offsets) * (gain * near / 20 + gain * (size - near - far) + far)

    def hold(self, row, label):
        self.held.append((row.due, row, label))
        for _, due_row, due_label in (held for held in self.held if held[0] == self.clock):
            self.learn(due_row, due_label)
        self.held = [held for held in self.held if held[0] > self.clock]
        self.clock += 1

    def learn_error(self, row, label):
        errors, leads, met, lead, late = self.errors, self.leads, row, row.lead, self.late
        if is_batched := leads.is_batched(lead):
            met, lead, late = errors.outlook(row.forecast, row.given_spread, 0), 0, 0.0
        if errors.learn(met, label, late) is None:
            return None
        left = errors.correction(errors.outlook(row.forecast, None, 0))
        leads.learn(lead, errors.unexplained(met), errors.sizes[0, 3], left)
        if row.era != errors.era:
            return None
        if is_batched:
            at = min(int(np.log2(row.lead + 1)), 9)
            fit, slope = leads.batched[at], leads.batched[at].slope(leads.slopes()[at])
            fit.learn(
                errors.unexplained(row), errors.correction(row), slope, row.scale / row.factors[0]
            )
        return (label - row.centre) / row.scale

    def learn(self, row, label):
        self.learned, self.least = self.learned + 1, min(self.least, label)
        oddness = self.leads.is_ready * abs(row.lead - self.leads.usual)
        self.late = moved(self.late, self.learned - 1 - row.learned, 0.1, self.learned)
        if (error := self.learn_error(row, label)) is not None:
            error = np.clip(error, min(3 * self.shape[0], -12), max(3 * self.shape[-1], 12))
            self.counts[np.searchsorted(EDGES[1:-1], error, "right")] += 1
        if self.learned % 8 == 0:
            self.counts *= 1 - 8 / 5000
        if self.learned % 8 == 0 or self.learned < 32:
            self.refresh()
        if row.quantiles is not None:
            misses = self.levels - (label <= row.quantiles)
            self.offsets += self.rate * misses
            restraint = (3 / (1 + self.late) + self.late / 200) * min(self.learned / 1000, 1)
            push = np.mean((self.levels - 0.5) / self.chance * misses)
            push /= 1 + oddness / 4
            self.stretch = np.clip(0.992 * self.stretch + 0.7 * push / (1 + restraint), -0.12, 1)
            self.trust = np.clip(self.trust + 0.025 * np.mean(row.gaps * misses), 0, 1)
