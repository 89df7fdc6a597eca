"""A first prediction: one fit gives intervals, quantiles and probabilities."""

import cps_rs
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

X, y = load_diabetes(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

dist = cps_rs.AutoCPS().fit(X_train, y_train).predict_distribution(X_test)

low, high = dist.interval(0.9)
print(f"First patient: 90% interval [{low[0]:.0f}, {high[0]:.0f}], true value {y_test[0]:.0f}")
print(f"Quartiles: {dist.quantile([0.25, 0.5, 0.75])[0].round()}")
print(f"Probability of more than 200: {dist.sf(200)[0]:.2f}\n")
print(cps_rs.evaluate(dist, y_test))
