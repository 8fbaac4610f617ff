"""Conjoint studies: designs, and individual tastes."""

import numpy as np

from benchmarks.choice import ELECTRICITY, survey
from benchmarks.harness import benchmark, say, timed
from preflearn import ChoiceModel
from preflearn.choice import plan_choices

# From xlogit's notebook on the panel mixed logit, with 600 draws.
PUBLISHED = [-0.997, -0.220, 2.290, 1.694, -9.675, -9.696, 0.221, 0.412, 1.784, 1.230, 2.276, 1.486]


@benchmark
def designs():
    """Twelve random studies of 4 to 8 attributes with 2 to 6 levels; 6 versions of 10 sets of 3 options"""
    rng = np.random.default_rng(0)
    shares = []
    imbalances = []
    for _ in range(12):
        sizes = rng.integers(2, 7, rng.integers(4, 9)).tolist()
        nothing = np.zeros((sum(sizes), sum(sizes)), dtype=bool)
        plan = plan_choices(sizes, (6, 10, 3), nothing, rng)
        shares.append(plan.efficiency() / plan_choices(sizes, (6, 10, 3), nothing, rng, effort=20).efficiency())
        imbalances += [np.ptp(np.bincount(levels)) for levels in plan.levels.reshape(-1, len(sizes)).T]
    say(f"D-efficiency against a search 20 times as long: at least {min(shares):.2%}")
    say(f"An attribute's levels differ by at most {max(imbalances)} showings")


@benchmark
def tastes():
    """Electricity, independent tastes: the means and spreads against published ones, and the time beside xlogit"""
    from xlogit import MixedLogit

    table = survey("electricity")
    X, chosen, sets, options, people = (
        table[name].to_numpy() for name in (ELECTRICITY, "chosen", "case", "alt", "person")
    )

    def fit(**settings):
        return ChoiceModel(tastes="individual", **settings).fit(X, chosen, sets, people=people)

    peer = MixedLogit()
    settings = {"panels": people, "n_draws": 600, "verbose": 0}
    normal = dict.fromkeys(ELECTRICITY, "n")
    slow, _ = timed(lambda: peer.fit(X, chosen, ELECTRICITY, options, sets, normal, **settings), 1, warm_up=False)
    say(f"xlogit: {slow:.1f} s, log-likelihood {peer.loglikelihood:.1f}")
    fit(independent=True)
    for independent in (True, False):
        runs = [timed(lambda: fit(independent=independent, random_state=seed), 1, False) for seed in range(5)]  # noqa: B023
        seconds = np.median([one for one, _ in runs])
        rounds = [model.tastes_.n_rounds for _, model in runs]
        r_hat = max(model.tastes_.r_hat for _, model in runs)
        say(f"{independent=}: {seconds:.2f} s, {slow / seconds:.1f}×; rounds {rounds}; R-hat at most {r_hat:.3f}")
        if independent:
            draws = np.hstack(runs[0][1].tastes_.moments())
            say(f"  from the published, in standard errors: {((draws.mean(0) - PUBLISHED) / draws.std(0)).round(1)}")


@benchmark
def many_tastes():
    """2,000 simulated people, 12 sets of 4 options, 30 coefficients"""
    rng = np.random.default_rng(0)
    X = np.eye(4)[rng.integers(4, size=(2000, 12, 4, 10))][..., 1:].reshape(2000, 12, 4, 30)
    truth = rng.normal(0, 0.7, 30) + rng.normal(size=(2000, 30)) * rng.uniform(0.3, 1, 30)
    utility = np.einsum("psot,pt->pso", X, truth) + rng.gumbel(size=X.shape[:3])
    chosen = (utility == utility.max(axis=2, keepdims=True)).ravel()
    rows = np.arange(len(chosen))
    for independent in (True, False):
        model = ChoiceModel(tastes="individual", independent=independent)
        seconds, _ = timed(lambda: model.fit(X.reshape(-1, 30), chosen, rows // 4, people=rows // 48), 1, False)  # noqa: B023
        lower, upper = np.quantile(model.tastes_.of_people, [0.05, 0.95], axis=0)
        say(f"{independent=}: {seconds:.0f} s, {model.tastes_.n_rounds} rounds, R-hat {model.tastes_.r_hat:.3f}")
        say(f"  90% intervals cover {np.mean((lower < truth) & (truth < upper)):.1%} of the people's tastes")
