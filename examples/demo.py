"""Predictive distributions for the diabetes data that scikit-learn ships."""

import numpy as np
from cps_rs import LSPM
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

X, y = load_diabetes(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
dist = LSPM().fit(X_train, y_train).predict_distribution(X_test)

print(f"Disease progression after a year: {len(y_train)} patients to learn from\n")
print("patient   90% interval   P(above 200)   truth")
low, high = dist.interval(0.9)
for row, risk in enumerate(dist[:8].sf(200.0)):
    print(f"{row:7}   [{low[row]:4.0f}, {high[row]:4.0f}]   {risk:12.2f}   {y_test[row]:5.0f}")

print(f"\nconfidence   coverage of {len(y_test)} new patients   mean width")
for confidence in (0.5, 0.8, 0.9, 0.95):
    low, high = dist.interval(confidence)
    coverage = np.mean((low <= y_test) & (y_test <= high))
    print(f"{confidence:10.0%}   {coverage:28.1%}   {np.mean(high - low):10.0f}")
