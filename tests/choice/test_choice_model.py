"""The conditional logit and the ordered logit, against other code and against theory."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from scipy.special import softmax

from preflearn import ChoiceModel, Objective, OrderedLogit, Preferences, load, save

TRUE = np.array([1.0, -2.0, 0.5])


def survey(rng, n=300, coef=TRUE):
    """Sets of 2 to 5 options in shuffled rows. Also return each option's rank by its noisy utility."""
    sets = rng.permutation(np.arange(n).repeat(rng.integers(2, 6, n)))
    X = rng.normal(size=(len(sets), 3))
    utility = np.sum(X * np.broadcast_to(coef, (n, 3))[sets], axis=1) + rng.gumbel(size=len(sets))
    ranks = pl.DataFrame({"u": utility, "set": sets}).select(pl.col("u").rank(descending=True).over("set"))
    return X, ranks["u"].to_numpy(), sets


def test_it_agrees_with_statsmodels(rng):
    models = pytest.importorskip("statsmodels.discrete.conditional_models")
    X, ranks, sets = survey(rng, 120)
    ours = ChoiceModel().fit(X, ranks == 1, sets)
    theirs = models.ConditionalLogit((ranks == 1).astype(int), X, groups=sets).fit(method="newton", disp=False)
    np.testing.assert_allclose(ours.coef_, theirs.params, rtol=1e-5)
    np.testing.assert_allclose(ours.standard_errors_, theirs.bse, rtol=1e-4)
    np.testing.assert_allclose(ours.summary()["p"], theirs.pvalues, atol=1e-5)
    assert ours.log_likelihood_ == pytest.approx(theirs.llf)


@pytest.mark.parametrize("answers", ["chosen", "ranks"])
def test_it_minimises_the_softmax_objective(answers, rng):
    X, ranks, sets = survey(rng)
    model = ChoiceModel(answers=answers).fit(X, ranks == 1 if answers == "chosen" else ranks, sets)
    grades = ranks == 1 if answers == "chosen" else 5 - ranks
    found = Objective(Preferences.from_grades(grades, sets), "softmax")(model.predict(X))
    assert found.value == pytest.approx(-model.log_likelihood_)
    np.testing.assert_allclose(found.gradient @ X, 0, atol=1e-4)


def test_best_and_worst_are_two_choices(rng):
    X, ranks, sets = survey(rng)
    answer = (ranks == 1) * 1.0 - (ranks == np.bincount(sets)[sets])
    model, rest = ChoiceModel(answers="best-worst").fit(X, answer, sets), ranks > 1
    plain = ChoiceModel().fit(
        np.vstack([X, -X[rest]]), np.r_[answer == 1, answer[rest] == -1], np.r_[sets, ~sets[rest]]
    )
    np.testing.assert_allclose(model.coef_, plain.coef_)
    assert len(set(sets)) * model.score(X, answer, sets) == pytest.approx(plain.log_likelihood_)


def test_counts_repeat_sets_and_unavailable_options_are_absent(rng):
    X, ranks, sets = survey(rng)
    there, twice = (ranks == 1) | (rng.random(len(X)) < 0.8), sets < 100
    model = ChoiceModel().fit(X, ranks == 1, sets, available=there, counts=1 + twice)
    rows = np.r_[np.flatnonzero(there), np.flatnonzero(there & twice)]
    plain = ChoiceModel().fit(X[rows], ranks[rows] == 1, np.r_[sets[there], ~sets[there & twice]])
    np.testing.assert_allclose([model.coef_, model.standard_errors_], [plain.coef_, plain.standard_errors_])
    chances = model.predict_proba(X, sets, available=there)
    np.testing.assert_allclose(chances[there & (sets == 7)], softmax(model.predict(X[there & (sets == 7)])))
    assert not chances[~there].any()


def test_copies_of_a_person_s_answers_do_not_shrink_clustered_errors(rng):
    X, ranks, sets = survey(rng, 1500)
    once = ChoiceModel().fit(X, ranks == 1, sets, people=sets)
    copies = np.concatenate([4 * sets + copy for copy in range(4)])
    model = ChoiceModel().fit(np.tile(X, (4, 1)), np.tile(ranks == 1, 4), copies, people=copies // 4)
    np.testing.assert_allclose(model.standard_errors_, once.standard_errors_ / 2)
    np.testing.assert_allclose(model.clustered_errors_, once.clustered_errors_)
    np.testing.assert_allclose(once.clustered_errors_, once.standard_errors_, rtol=0.1)


def test_intervals_of_willingness_to_pay_cover_the_truth(rng):
    covered = []
    for _ in range(100):
        X, ranks, sets = survey(rng)
        table = ChoiceModel().fit(X, ranks == 1, sets).willingness_to_pay("x1")
        covered.append((table["lower"].to_numpy() < [0.5, 0.25]) & (table["upper"].to_numpy() > [0.5, 0.25]))
    assert 0.91 < np.mean(covered) < 0.99


def test_terms_that_have_no_single_finite_estimate_are_named(rng):
    X, ranks, sets = survey(rng)
    noise = rng.normal(size=len(X))
    for extra, message in (
        ([sets * 0.1], "'x3': the same for all options"),
        ([1e6 * (X[:, 0] - X[:, 2]) + sets], "'x0', 'x2', 'x3': these are collinear"),
        ([(ranks == 1) & (sets < 2)], "^'x3': some answers follow"),
        ([noise, noise + ((ranks == 2) & (sets < 9))], "^'x3', 'x4': some answers follow"),
        ([ranks == 1], "'x3'.*: some answers follow"),
    ):
        with pytest.raises(ValueError, match=message):
            ChoiceModel().fit(np.column_stack([X, *extra]), ranks == 1, sets)
    with pytest.warns(UserWarning, match="'x3': the same"):
        assert ChoiceModel(alpha=1).fit(np.column_stack([X, sets]), ranks == 1, sets).coef_[3] == 0
    scaled = ChoiceModel().fit(X * [1e-8, 1e8, 1] + [0, 0, 1e6], ranks == 1, sets)
    np.testing.assert_allclose(scaled.coef_ * [1e-8, 1e8, 1], ChoiceModel().fit(X, ranks == 1, sets).coef_, rtol=1e-6)


@pytest.mark.parametrize(
    ("answers", "chosen", "message"),
    [
        ("chosen", [1, 0, 1, 1], "'b' has several chosen"),
        ("chosen", [1, 0, 0, 0], "'b' has no chosen"),
        ("chosen", [1, 2, 0, 1], "'a' has an answer that is neither"),
        ("ranks", [1, 2, 1, 1], "'b' has tied ranks"),
        ("best-worst", [1, -1, 0, -1], "'b' has no chosen"),
    ],
)
def test_a_bad_answer_is_named_by_its_set(answers, chosen, message):
    with pytest.raises(ValueError, match=message):
        ChoiceModel(answers=answers).fit([[0], [1], [2], [0]], chosen, list("aabb"))


def test_segments_are_found_and_counted(rng, tmp_path):
    kind = (np.arange(150) % 3 == 0).astype(int)
    tastes = np.array([TRUE, [-1, -1, 0]])
    X, ranks, sets = survey(rng, 1500, tastes[kind].repeat(10, axis=0))
    chosen, people = ranks == 1, sets // 10
    save(ChoiceModel(n_segments="auto", n_starts=3).fit(X, chosen, sets, people=people), tmp_path / "m.plm")
    model = load(tmp_path / "m.plm")
    assert model.search_["n_segments"][model.search_["bic"].arg_min()] == 2
    assert (np.abs(model.coef_ - tastes) < 3 * model.standard_errors_).all()
    assert np.mean(model.membership_.argmax(axis=1) == kind) > 0.95
    assert model.score(X, chosen, sets, people=people) > model.score(X, chosen, sets) + 0.1

    def log_likelihood(theta):
        odds = np.exp(X @ theta[:6].reshape(2, 3).T).T
        by_person = [np.bincount(people[chosen], np.log(one / np.bincount(sets, one)[sets])[chosen]) for one in odds]
        return np.log(softmax([0, theta[6]]) @ np.exp(by_person)).sum()

    theta = np.append(model.coef_, np.log(model.segment_shares_[1] / model.segment_shares_[0]))
    hessian = approx_fprime(theta, lambda at: approx_fprime(at, log_likelihood, 1e-4), 1e-4)
    assert log_likelihood(theta) == pytest.approx(model.log_likelihood_)
    np.testing.assert_allclose(model.standard_errors_.ravel(), np.linalg.inv(-hessian).diagonal()[:6] ** 0.5, rtol=0.01)


def test_constants_alone_give_back_the_shares():
    options, chosen = ["bus", "car"] * 4, [1, 0, 0, 1, 0, 1, 0, 1]
    sets, X = np.arange(8) // 2, np.zeros((8, 1))
    model = ChoiceModel(omit=["x0"], reference="car").fit(X, chosen, sets, options=options)
    assert (model.terms_, model.coef_[0]) == (["constant:bus"], pytest.approx(-np.log(3)))
    assert model.shares(X, sets, options)["share"].to_list() == pytest.approx([0.25, 0.75])
    with pytest.raises(ValueError, match="'tram' is new"):
        model.predict(X[:1], options=["tram"])


def test_the_ordered_logit_agrees_with_statsmodels(rng):
    models = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    X = rng.normal([0, 5, 0], size=(300, 3))
    y = np.digitize(X @ TRUE + rng.logistic(size=300), [-12, -10, -9])
    ours = OrderedLogit().fit(X, y)
    theirs = models.OrderedModel(y, X, distr="logit").fit(method="newton", disp=False)
    np.testing.assert_allclose(ours.coef_, theirs.params[:3], rtol=1e-5)
    np.testing.assert_allclose(ours.summary()["standard_error"][:4], theirs.bse[:4], rtol=1e-4)
    np.testing.assert_allclose(ours.summary()["lower", "upper"][:3], np.exp(theirs.conf_int()[:3]), rtol=1e-4)
    np.testing.assert_allclose(
        ours.thresholds_, theirs.model.transform_threshold_params(theirs.params)[1:-1], rtol=1e-5
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict(X), atol=1e-5)
    assert (ours.aic_, ours.bic_) == pytest.approx((theirs.aic, theirs.bic))
    for extra, message in ((y == 3, "'x3'.*separation"), (np.full(300, 0.1), "'x3': the same"), (X[:, 0], "collinear")):
        with pytest.raises(ValueError, match=message):
            OrderedLogit().fit(np.column_stack([X, extra]), y)
