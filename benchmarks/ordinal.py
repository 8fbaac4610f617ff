"""Ordinal regression against mord and skordinal."""

import numpy as np
import polars as pl
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import benchmark, data, say, timed
from preflearn import OrdinalRegressor
from preflearn.metrics import mean_absolute_error
from preflearn.model_selection import tune

SETS = "era esl lev swd pyrimidines machinecpu boston abalone".split()
N_SPLITS = {"esl": 20, "pyrimidines": 20, "machinecpu": 20, "boston": 20}  # The larger sets take 5, to save time.


def graded_rows(name):
    table = pl.read_csv(data("ordinal", name, "data.csv.gz"), infer_schema_length=None)
    return table.drop("label").to_numpy().astype(float), table["label"].to_numpy()


def splits(name, count=5):
    """Yield standardised (X, y) for training and for testing."""
    X, y = graded_rows(name)
    for is_train in pl.read_csv(data("ordinal", name, "splits.csv.gz")).to_numpy().T[:count] == 1:
        scaled = StandardScaler().fit(X[is_train]).transform(X)
        yield (scaled[is_train], y[is_train]), (scaled[~is_train], y[~is_train])


@benchmark
def ordinal_speed():
    """RBF ordinal fit on 4,000 rows of abalone, C=1, gamma=0.1; MAE on them and on the other 177"""
    from skordinal.classifiers import REDSVM, SVOR

    X, y = graded_rows("abalone")
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [4000])
    X, seconds = StandardScaler().fit(X[train]).transform(X), []
    for kind in (OrdinalRegressor, SVOR, REDSVM):
        elapsed, model = timed(lambda kind=kind: kind(kernel="rbf", C=1, gamma=0.1).fit(X[train], y[train]))
        errors = [mean_absolute_error(y[rows], model.predict(X[rows])) for rows in (train, test)]
        say(f"{kind.__name__}: {elapsed:.2f} s, MAE {errors[0]:.4f} and {errors[1]:.4f}")
        seconds.append(elapsed)
    say(f"{min(seconds[1:]) / seconds[0]:.1f}x the faster peer")


@benchmark
def ordinal():
    """MAE over 8 sets and the first splits of each, all tuned on the training part"""
    from mord import LogisticAT
    from skordinal.classifiers import SVOR

    def grid_search(model, grid, X, y):
        folds = KFold(5 if len(y) <= 300 else 3, shuffle=True, random_state=0)
        return GridSearchCV(model, grid, cv=folds, scoring="neg_mean_absolute_error").fit(X, y)

    class Logistic(LogisticAT):
        """mord requires the grades to be consecutive."""

        def fit(self, X, y):
            self.grades_, steps = np.unique(y, return_inverse=True)
            return super().fit(X, steps)

        def predict(self, X):
            return self.grades_[super().predict(X)]

    def svor_grid(X):
        # A large C with a large gamma takes SVOR minutes per fit on the sets with discrete features.
        gammas = np.array([1 / 27, 1 / 9, 1 / 3, 1]) / X.shape[1]
        return [{"C": [0.1, 1, 10], "gamma": gammas[1:]}, {"C": [100], "gamma": gammas[:1]}]

    say(" ".join(SETS))
    for label, fit in (
        ("preflearn RBF", lambda X, y: tune(OrdinalRegressor(kernel="rbf"), X, y)),
        ("mord LogisticAT", lambda X, y: grid_search(Logistic(), {"alpha": 10.0 ** np.arange(-2, 3)}, X, y)),
        ("skordinal SVOR", lambda X, y: grid_search(SVOR(), svor_grid(X), X, y)),
    ):
        errors = [
            np.mean(
                [
                    mean_absolute_error(test[1], fit(*train).predict(test[0]))
                    for train, test in splits(name, N_SPLITS.get(name, 5))
                ]
            )
            for name in SETS
        ]
        say(f"{label}: {np.mean(errors):.4f} ({' '.join(f'{error:.3f}' for error in errors)})")
