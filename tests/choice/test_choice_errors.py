"""Standard errors, weights and counts of the conditional and the ordered logit, and what cannot be estimated."""

import numpy as np
import polars as pl
import pytest
from scipy import linalg, stats
from sklearn.exceptions import ConvergenceWarning

from preflearn import ChoiceModel, OrderedLogit, load, save
from preflearn._utils.sandwich import clustered_covariance


def choices(rng, n, coef, size=3):
    """Return X, the answers and the sets. `coef` may have a row per set."""
    X = rng.normal(size=(n, size, np.shape(coef)[-1]))
    utility = np.sum(X * np.atleast_2d(coef)[:, None], axis=2) + rng.gumbel(size=(n, size))
    return X.reshape(n * size, -1), (utility == utility.max(axis=1, keepdims=True)).ravel(), np.arange(n).repeat(size)


def grades(rng, n=200):
    X = rng.normal(size=(n, 2))
    return X, np.digitize(X @ [1, -0.5] + rng.logistic(size=n), [-1, 0, 1])


def assert_same_fit(one, other, rtol=1e-6):
    np.testing.assert_allclose(*(model.summary().drop("term").to_numpy() for model in (one, other)), rtol, 1e-9)
    assert (one.aic_, one.bic_) == pytest.approx((other.aic_, other.bic_))


def test_the_sandwich_is_bell_and_mccaffrey_s_for_least_squares(rng):
    cluster = np.arange(5).repeat([4, 5, 6, 10, 25])
    X, y = rng.normal(size=(50, 3)), rng.normal(size=50)
    inverse = np.linalg.inv(X.T @ X)
    to_residuals = np.eye(50) - X @ inverse @ X.T
    parts = [cluster == one for one in range(5)]
    gradients = np.array([X[rows].T @ (to_residuals @ y)[rows] for rows in parts])
    found = clustered_covariance(inverse, gradients, hessians=(X[rows].T @ X[rows] for rows in parts))

    stretches = [np.linalg.inv(linalg.sqrtm(to_residuals[rows][:, rows])) for rows in parts]
    maps = np.array([inverse @ X[rows].T @ a @ to_residuals[rows] for rows, a in zip(parts, stretches, strict=True)])
    np.testing.assert_allclose(found.covariance, (maps @ y).T @ (maps @ y))
    for parameter in range(3):
        values = np.linalg.eigvalsh(maps[:, parameter] @ maps[:, parameter].T)
        assert found.degrees_of_freedom[parameter] == pytest.approx(values.sum() ** 2 / np.sum(values**2))


@pytest.mark.parametrize("n_people", [2, 3, 5])
def test_one_in_twenty_terms_of_noise_is_significant_with_few_people(n_people, rng):
    p = []
    for _ in range(150):
        X, chosen, sets = choices(rng, 100 * n_people, np.zeros(4))
        p.extend(ChoiceModel().fit(X, chosen, sets, people=sets // 100).summary()["p"])
    assert 0.02 < np.mean(np.array(p) < 0.05) < 0.08


def test_a_term_that_one_person_settles_keeps_its_classical_error(rng):
    X, chosen, sets = choices(rng, 400, [0.0])
    people = sets // 100
    model = ChoiceModel().fit(X * (people[:, None] == 0), chosen, sets, people=people)
    np.testing.assert_allclose(model.clustered_errors_, model.standard_errors_)


def test_willingness_to_pay_covers_the_truth_with_few_people(rng):
    covered = []
    for _ in range(150):
        X, chosen, sets = choices(rng, 400, [-1.5, 0.75, 0.3])
        table = ChoiceModel().fit(X, chosen, sets, people=sets // 100).willingness_to_pay("x0")
        covered.append((table["lower"].to_numpy() < [0.5, 0.2]) & (table["upper"].to_numpy() > [0.5, 0.2]))
    assert 0.92 < np.mean(covered) < 0.985


def test_a_bound_of_willingness_to_pay_is_just_significant(rng, tmp_path):
    X, chosen, sets = choices(rng, 120, [-0.6, 0.5])
    save(ChoiceModel().fit(X, chosen, sets, people=sets // 15), tmp_path / "m.plm")
    model = load(tmp_path / "m.plm")
    for bound in model.willingness_to_pay("x0", 0.9)["lower", "upper"].row(0):
        contrast = np.array([bound, 1])
        t = abs(contrast @ model.coef_) / np.sqrt(contrast @ model.covariance_ @ contrast)
        assert 2 * stats.t.sf(t, model.degrees_of_freedom_.min()) == pytest.approx(0.1)


@pytest.mark.parametrize("effect", [0.8, 0.0])
def test_there_is_no_willingness_to_pay_unless_the_price_puts_people_off(effect, rng, cli):
    X, chosen, sets = choices(rng, 300, [effect, 1.0])
    with pytest.warns(UserWarning, match="no willingness to pay: .* a higher 'x0' puts people off"):
        assert ChoiceModel().fit(X, chosen, sets).willingness_to_pay("x0").row(0) == ("x1", *[None] * 5)
    pl.DataFrame(X, ["price", "size"]).with_columns(chosen=chosen * 1, set=sets).write_csv("rows.csv")
    found = cli("train choice rows.csv --price price -o m.plm")
    assert "wtp" not in found.out
    assert "no willingness to pay" in found.err


def test_each_segment_has_a_willingness_to_pay_or_none(rng):
    X, chosen, sets = choices(rng, 900, np.repeat([[-2, 1], [-2, 1], [2, 1]], 300, axis=0))
    model = ChoiceModel(n_segments=2, n_starts=2).fit(X, chosen, sets, people=sets // 15)
    with pytest.warns(UserWarning, match="no willingness to pay in segment 2"):
        assert model.willingness_to_pay("x0")["willingness_to_pay"].to_list() == [pytest.approx(0.5, abs=0.1), None]
    assert model.degrees_of_freedom_[2:].max() < 20  # The second segment has 20 of the 60 people.


def test_none_keeps_its_constant(rng, cli):
    n = 1500
    option = np.tile(["left", "none", "right"], n)
    is_product = option != "none"
    price, organic = rng.integers(1, 6, 3 * n) * is_product, rng.integers(2, size=3 * n) * is_product
    utility = (3 * is_product - price + organic + rng.gumbel(size=3 * n)).reshape(n, 3)
    chosen, sets = (utility == utility.max(axis=1, keepdims=True)).ravel(), np.arange(n).repeat(3)
    table = pl.DataFrame({"set": sets, "option": option, "price": price, "organic": organic, "chosen": chosen * 1})
    table.write_csv("zeros.csv")
    table.with_columns(pl.when(pl.col("option") != "none").then(pl.col("price", "organic"))).write_csv("blanks.csv")
    for name in ("zeros", "blanks"):
        found = pl.read_csv(cli(f"train choice {name}.csv --no-constants --price price -o m.plm").out.encode())
        assert found["term"].to_list() == ["constant:none", "price", "organic"]
        assert found["wtp"][2] == pytest.approx(1, abs=0.15)
    own = ChoiceModel(constants=False).fit(np.column_stack([price, organic, is_product]), chosen, sets, options=option)
    assert own.terms_ == ["x0", "x1", "x2"]
    np.testing.assert_allclose(own.coef_[:2], found["coefficient"][1:], rtol=1e-5)


@pytest.mark.parametrize("has_people", [False, True])
def test_the_scale_of_sampling_weights_changes_nothing(has_people, rng):
    X, chosen, sets = choices(rng, 400, [1.0, -1.0])
    weight = rng.lognormal(0, 0.7, 50)[sets // 8]

    def fit(weight):
        model = ChoiceModel(n_segments="auto", n_starts=2, alpha=0.1)
        return model.fit(X, chosen, sets, people=sets // 8 if has_people else None, sample_weight=weight)

    assert len(fit(1000 * weight).segment_shares_) == 1
    assert_same_fit(fit(1000 * weight), fit(1e-200 * weight))
    assert_same_fit(fit(np.full(len(X), 1000)), fit(None))


def test_weighted_choices_agree_with_statsmodels(rng):
    sm = pytest.importorskip("statsmodels.api")
    X, chosen, sets = choices(rng, 200, [1.0, -1.0], size=2)
    weight = 1000 * rng.lognormal(size=200)
    ours = ChoiceModel().fit(X, chosen, sets, sample_weight=weight[sets])
    theirs = sm.GLM(chosen[::2] * 1, X[::2] - X[1::2], sm.families.Binomial(), var_weights=weight).fit(cov_type="HC0")
    np.testing.assert_allclose(ours.coef_, theirs.params, rtol=1e-5)
    np.testing.assert_allclose(ours.standard_errors_, theirs.bse * np.sqrt(200 / 199), rtol=1e-5)


def test_weighted_grades_have_the_sandwich_of_statsmodels_derivatives(rng):
    models = pytest.importorskip("statsmodels.miscmodels.ordinal_model")
    X, y = grades(rng)
    weight = rng.integers(1, 5, len(X))
    ours = OrderedLogit().fit(X, y, sample_weight=1000 * weight)
    repeated = models.OrderedModel(y.repeat(weight), X.repeat(weight, axis=0), distr="logit")
    theirs = repeated.fit(method="newton", disp=False)
    influence = (
        weight[:, None] * models.OrderedModel(y, X, distr="logit").score_obs(theirs.params) @ theirs.cov_params()
    )
    np.testing.assert_allclose(ours.coef_, theirs.params[:2], rtol=1e-4)
    np.testing.assert_allclose(ours.standard_errors_**2, np.sum(influence**2, axis=0)[:2] * 200 / 199, rtol=1e-3)
    assert_same_fit(ours, OrderedLogit().fit(X, y, sample_weight=weight / 7))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("has_people", "n_segments"), [(False, 1), (True, 1), (True, 2)])
def test_a_count_repeats_its_set(has_people, n_segments, is_weighted, rng):
    X, chosen, sets = choices(rng, 300, np.repeat([[2, -1], [2, -1], [-1, 1]], 100, axis=0))
    count, weight = rng.integers(4, size=300)[sets], rng.lognormal(0, 0.3 * is_weighted, 30)[sets // 10]

    def fit(rows, sets_of_rows, counts):
        people = sets[rows] // 10 if has_people else None
        model = ChoiceModel(n_segments=n_segments, n_starts=3)
        return model.fit(X[rows], chosen[rows], sets_of_rows, people=people, sample_weight=weight[rows], counts=counts)

    copy, rows = np.nonzero(np.arange(3)[:, None] < count)
    assert_same_fit(fit(np.arange(len(X)), sets, count), fit(rows, 3 * sets[rows] + copy, None), rtol=1e-3)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_count_repeats_its_grade(is_weighted, rng):
    X, y = grades(rng)
    count, weight = rng.integers(4, size=len(X)), rng.lognormal(0, is_weighted, len(X))
    rows = np.arange(len(X)).repeat(count)
    counted = OrderedLogit().fit(X, y, sample_weight=weight, counts=count)
    assert_same_fit(counted, OrderedLogit().fit(X[rows], y[rows], sample_weight=weight[rows]))
    with pytest.raises(ValueError, match=r"0\.5 is no count"):
        OrderedLogit().fit(X, y, counts=np.full(len(X), 0.5))


def test_the_commands_take_weights_and_counts(rng, cli):
    X, chosen, sets = choices(rng, 100, [1.0, -1.0])
    count, weight, y = rng.integers(1, 4, 100)[sets], 900 * rng.lognormal(size=100)[sets], rng.integers(3, size=300)
    table = pl.DataFrame(X, ["a", "b"]).with_columns(n=count, w=weight)
    table.with_columns(set=sets, chosen=chosen * 1).write_csv("choice.csv")
    table.with_columns(grade=y).write_csv("ordered-logit.csv")
    given = {"sample_weight": weight, "counts": count}
    models = {"choice": ChoiceModel().fit(X, chosen, sets, **given), "ordered-logit": OrderedLogit().fit(X, y, **given)}
    for task, model in models.items():
        found = cli(f"train {task} {task}.csv --weight w --count n -o m.plm")
        np.testing.assert_allclose(found.column("standard_error"), model.summary()["standard_error"])
        cli(f"train {task} {task}.csv --count w -o m.plm", fails="in 'w' is no count")


def test_a_fit_that_runs_out_of_iterations_warns(rng, monkeypatch):
    monkeypatch.setattr("preflearn._utils.newton._MAX_STEPS", 2)
    with pytest.warns(ConvergenceWarning, match="limit of 2 iterations"):
        ChoiceModel().fit(*choices(rng, 100, [2.0, -1.0]))
    with pytest.warns(ConvergenceWarning, match="limit of 2 iterations"):
        OrderedLogit().fit(*grades(rng))


@pytest.mark.parametrize("value", [1e200, -1e20])
def test_a_huge_cell_is_named(value, rng, cli):
    X, chosen, sets = choices(rng, 100, [1.0, -1.0])
    X[7, 1] = value
    with pytest.raises(ValueError, match=r"Row 7: -?1e\+200? in 'x1'"):
        ChoiceModel().fit(X, chosen, sets)
    with pytest.raises(ValueError, match=r"Row 7: -?1e\+200? in 'x1'"):
        OrderedLogit().fit(X, chosen)
    pl.DataFrame(X, ["a", "b"]).with_columns(set=sets, chosen=chosen * 1).write_csv("rows.csv")
    for task in ("choice", "ordered-logit --target chosen"):
        assert "Warning" not in cli(f"train {task} rows.csv -o m.plm", fails=f"line 9: {value:g} in 'b'").err
