"""The trained model, whole."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from preflearn import metrics, tables
from preflearn._utils.errors import InputError
from preflearn._utils.imported import pipeline_class
from preflearn.io import Data, Reading, Table, as_table, paths_of, to_pandas
from preflearn.tables._features import Features
from preflearn.tables._problem import Problem
from preflearn.tables._recipe import Cluster, Format, Hyperparameters, Recipe, Search
from preflearn.tables._requests import Measuring, Predicting
from preflearn.tables._result import Result, setting, with_origin
from preflearn.tables._trained import Trained, Training, compared_kinds
from preflearn.tables._verdict import Verdict

# The estimator's methods whose first argument is features. A model with an encoder gives them raw rows.
_OF_FEATURES = set(
    "chosen_experts decision_function predict_pair_proba predict_proba predict_score predict_top rank select shares "
    "suggest_pairs".split()
)


class TableModel(BaseEstimator):
    """A model of raw rows: the columns' roles, how cells are read, the encoder, the estimator and its held-out score.

    It is what `preflearn train` writes and `preflearn.load` returns. Once fitted it may serve several threads at once.
    It also has its estimator's fitted attributes and methods, such as `coef_`, `predict_proba` and `recommend`.

    Parameters
    ----------
    problem : a task, such as `Select(target="hired", group="vacancy")`
    model : "auto", "linear", "kernel", "trees" or "gp"; or an estimator, to be fitted as it is set
        `Recommend` has the kinds "auto", "factors" and "item-to-item".
    features : Features, optional
    reading : Reading, optional
    metric : str, optional
        What to tune for and report, such as "ndcg@10" or "mae".
    cv : int, optional
        The folds to tune and test on; 0 to hold nothing out.
    time_limit : float, optional
        Cut the search of "auto" short, to end after about so many seconds.
    baseline : str, optional
        A column of scores or answers that you have already, for the model to beat. It is no feature.
    for_format : "onnx", "json", "sql", "solr" or "elasticsearch", optional
        Try only what `export` can write in this format.
    hyperparameters : Hyperparameters, optional
        Settings such as C. Giving one implies its kind of model.

    Attributes
    ----------
    problem_ : the problem, with the column that was found for each role
    encoder_ : TableEncoder or None
    estimator_ : the fitted estimator
    held_out_ : Verdict or None
        The score on held-out rows, with its interval and its rivals.

    Examples
    --------
    >>> from preflearn.tables import Select
    >>> past = [{"vacancy": row // 4, "test": row * 7 % 4, "hired": row * 7 % 4 == 3} for row in range(40)]
    >>> model = TableModel(Select(target="hired", group="vacancy")).fit(past)
    >>> model.predict_table([{"vacancy": 10, "test": 1}, {"vacancy": 10, "test": 2}])["rank"].to_list()
    [2, 1]
    """

    problem_: Problem
    reading_: Reading
    encoder_: Any
    estimator_: Any
    held_out_: Verdict | None
    training_: Training

    def __init__(
        self,
        problem: Problem,
        *,
        model: Any = "auto",
        features: Features | None = None,
        reading: Reading | None = None,
        metric: str | None = None,
        cv: int | None = None,
        time_limit: float | None = None,
        baseline: str | None = None,
        for_format: Format | None = None,
        hyperparameters: Hyperparameters | None = None,
    ) -> None:
        self.problem = problem
        self.model = model
        self.features = features
        self.reading = reading
        self.metric = metric
        self.cv = cv
        self.time_limit = time_limit
        self.baseline = baseline
        self.for_format = for_format
        self.hyperparameters = hyperparameters

    @classmethod
    def of(cls, fitted: Any) -> "TableModel":
        """Serve an estimator, or a Pipeline, that was fitted in Python. Columns are matched to its features by name."""
        if isinstance(fitted, TableModel):
            return fitted
        estimator = fitted[-1] if isinstance(fitted, pipeline_class()) else fitted
        name = type(estimator).__name__
        serving = [problem for problem in tables.problems_by_task().values() if name in problem.estimators]
        problem = min(serving, key=lambda one: len(one.__mro__), default=None)  # A variant reads targets its own way.
        if problem is None:
            raise InputError(f"There is no task for a {name}. Use preflearn.load in Python.")
        steps = fitted[:-1] if isinstance(fitted, pipeline_class()) and len(fitted) > 1 else None
        if steps is not None and [type(step).__name__ for step in steps] == ["TableEncoder"]:
            steps = steps[0]
        model = cls(problem.of_estimator(estimator))
        return model._keep(model.problem, Trained(estimator, steps), Reading())

    def fit(
        self, data: Data, y: None = None, *, items: Data = None, valid: Data = None, cluster: Cluster | None = None
    ) -> Self:
        """Train on a table that holds the targets too.

        Parameters
        ----------
        items : data, optional
            For `Pairs` and `Recommend`: a row per item.
        valid : data, optional
            Tune and test on these rows. The last fit takes them too.
        cluster : Cluster, optional
        """
        from preflearn.tables._from_data import train_from_data

        if not isinstance(self.problem, Problem) or y is not None:
            raise InputError("Name the task and its columns in a problem, as in TableModel(Ordinal(target='stars')).")
        settings = (self.reading or Reading(), self._recipe(), cluster or Cluster())
        return self._keep(*train_from_data(self.problem, data, items, valid, *settings))

    def predict(self, data: Data, /, *more: Any, **options: Any) -> Any:
        """Return the estimator's answer for each row, as an array: a score, a class, a grade, or one per label."""
        if more:  # A recommender's users and items, or a leaderboard's pairs and covariates.
            return self.estimator_.predict(data, *more, **options)
        return self._call("predict", data, **options)

    def predict_table(self, data: Data, *, items: Data = None, reading: Reading | None = None, **options: Any) -> Any:
        """Return the table that `preflearn predict` prints: a pandas frame if the data is one, or else a Polars frame.

        Parameters
        ----------
        items : data, optional
            For `Recommend`: a row per item.
        **options
            Those of `Predicting`, such as `top=3`, `probabilities=True` or `explain=2`; and roles whose columns are not
            as in training, such as `group` and `id`.
        """
        problem, request = self._request(Predicting, options, items)
        table = self._table(data, items, reading, options)
        results = self._results(problem, table, request)
        if table.origin != "files":
            results = _with_integer_ids(results, problem.integer_columns(table))
        if table.origin != "pandas":
            return results
        is_row_for_row = len(results) == len(table) and not request.given("top", "sort", "shares", "sweep", "similar")
        return to_pandas(results, data.index if is_row_for_row else None)

    def predict_parts(
        self,
        data: Data,
        *,
        items: Data = None,
        reading: Reading | None = None,
        read_as: list[str] | None = None,
        **options: Any,
    ) -> Iterator[pl.DataFrame]:
        """Yield what `predict_table` returns in parts, as Polars frames, so that large files need little memory.

        A list that is passed as `read_as` gets the lines that show how the data was read.
        """
        from preflearn.tables._streaming import predict_in_parts

        problem, request = self._request(Predicting, options, items)

        def predict(table: Table) -> pl.DataFrame:
            table = table.ignoring(self._ignored())
            problem.require_named(table, options)
            results = self._results(problem, table, request)
            if read_as is not None and not table.first_row:
                read_as[:] = problem.read_as(self.trained, table)
            return results

        paths = [] if self._holds_texts(data) else paths_of(data)
        is_whole = True
        if paths and items is None and not request.sort and problem.predicts_in_parts(request):
            for part in predict_in_parts(problem, predict, paths, self._reading(reading)):
                is_whole = False
                yield part
        if is_whole:
            yield predict(self._table(data, items, reading))

    @with_origin
    def shortlist(
        self, data: Data, *, items: Data = None, reading: Reading | None = None, **options: Any
    ) -> "tables.Shortlist":
        """Like `predict_table`, with chances and reasons where the model has them, and a page to show them on."""
        from preflearn.tables._shortlist import shortlist_of

        problem, request = self._request(Predicting, options, items)
        table = self._table(data, items, reading, options)
        return shortlist_of(problem, self.trained, table, request, partial(self._results, problem, table))

    @with_origin
    def evaluate(
        self, data: Data, *, items: Data = None, reading: Reading | None = None, **options: Any
    ) -> "tables.Evaluation":
        """Measure the model on rows whose answers are known.

        Parameters
        ----------
        items : data, optional
            For `Pairs` and `Recommend`: a row per item.
        **options
            Those of `Measuring`, such as `metric="ndcg@5"` or `audit="sex"`; and roles whose columns are not as in
            training, such as `target`.
        """
        from preflearn.tables._evaluation import evaluate

        problem, request = self._request(Measuring, options, items)
        return evaluate(problem, self.trained, self._table(data, items, reading, options), request, paths_of(data))

    def score(self, data: Data, y: None = None) -> float:
        """Return the main metric of `evaluate`, negated if it is an error, as scikit-learn expects."""
        verdict = self.evaluate(data).verdict
        assert verdict is not None
        return metrics.named_metric(verdict.metric).sign * verdict.score

    def inspect(
        self,
        data: Data = None,
        *,
        people: bool = False,
        feature_names: Sequence[str] | None = None,
        reading: Reading | None = None,
    ) -> Result:
        """Return the weights, importances or coefficients. With data, importances are measured on those rows.

        With `people`, return each person's part-worths. `feature_names` names SVMlight's features, from the first on.
        """
        from preflearn.tables import _inspection

        if people:
            if data is not None or feature_names is not None:
                raise InputError("`people` shows those of the training data, and takes no more. Leave out the rest.")
            return _inspection.of_people(self.problem_, self.trained)
        table = None if data is None else self._table(data, None, reading)
        trained = self.trained
        return _inspection.inspection(self.problem_, trained, table, _inspection.feature_names(trained, feature_names))

    def why(
        self,
        data: Data,
        first: Any,
        second: Any,
        *,
        within: Any = None,
        feature_names: Sequence[str] | None = None,
        reading: Reading | None = None,
        **roles: str,
    ) -> Result:
        """Split the lead of one row over another among the features. Rows are named by id, or else by number from 1.

        `within` names the group of both.
        """
        from preflearn.tables import _inspection

        names = _inspection.feature_names(self.trained, feature_names)
        problem = self.problem_.with_roles(roles)
        table = self._table(data, None, reading, roles)
        return _inspection.why_above(problem, self.trained, table, (str(first), str(second)), within, names)

    def notes(self) -> list[str]:
        """Return the sentences with which `preflearn train` ends: what was trained, and how good it is."""
        from preflearn.tables._inspection import training_notes

        return training_notes(self.problem_, self.trained)

    def summary(self) -> str:
        """Return what `preflearn train` and `preflearn inspect` print."""
        return self.inspect().summary()

    def compared_kinds(self) -> pl.DataFrame | None:
        """Return what "auto" tried, with each one's held-out score."""
        return compared_kinds(self.estimator_)

    @property
    def pipeline_(self) -> Any:
        """A Pipeline of the encoder and the estimator, for scikit-learn's tools."""
        from sklearn.pipeline import Pipeline

        steps = [] if self.encoder_ is None else getattr(self.encoder_, "steps", [("encoder", self.encoder_)])
        return Pipeline([*steps, ("model", self.estimator_)])

    @property
    def trained(self) -> Trained:
        check_is_fitted(self)
        return Trained(self.estimator_, self.encoder_, self._recipe(), self.held_out_, self.training_)

    def __getattr__(self, name: str) -> Any:
        estimator = vars(self).get("estimator_")
        is_offered = name in _OF_FEATURES or name.endswith("_") or vars(self).get("encoder_") is None
        if estimator is None or name.startswith("_") or not is_offered or not hasattr(estimator, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        takes_rows = name in _OF_FEATURES and hasattr(estimator, "n_features_in_")
        return partial(self._call, name) if takes_rows else getattr(estimator, name)

    def __sklearn_is_fitted__(self) -> bool:
        return "estimator_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.dict = True
        return tags

    def _repr_html_(self) -> str:
        return self.inspect()._repr_html_() if self.__sklearn_is_fitted__() else super()._repr_html_()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _recipe(self) -> Recipe:
        search = Search(**{name: getattr(self, name) for name in Search.types()})
        return Recipe(search, self.features or Features(), self.hyperparameters or Hyperparameters())

    def _settings(self) -> list[str]:
        recipe = self._recipe()
        groups = (self.problem, recipe.search, recipe.features, recipe.hyperparameters, self.reading or Reading())
        return list(filter(None, (setting(*option) for group in groups for option in group.given().items())))

    def _keep(self, problem: Problem, trained: Trained, reading: Reading) -> Self:
        self.problem_ = problem
        self.reading_ = reading
        self.encoder_ = trained.encoder
        self.estimator_ = trained.estimator
        self.held_out_ = trained.held_out
        self.training_ = trained.training
        return self

    def _request(self, kind: Any, options: dict[str, Any], items: Data) -> tuple[Problem, Any]:
        """Part keywords into the request, and roles whose columns are not as in training."""
        check_is_fitted(self)
        request = kind(**{name: value for name, value in options.items() if name in kind.types()})
        problem = self.problem_.with_roles({name: value for name, value in options.items() if name not in kind.types()})
        problem.refuse_others(request.given(), problem.answers_to)
        problem.refuse_others([] if items is None else ["items"], problem.takes)
        return problem, request

    def _reading(self, given: Reading | None) -> Reading:
        self.problem_.refuse_others([] if given is None else given.of_tasks(), self.problem_.takes)
        return self.reading_ if given is None else given.after(self.reading_)

    def _holds_texts(self, data: Data) -> bool:
        is_list = isinstance(data, list | tuple) or getattr(data, "ndim", len(getattr(data, "shape", ()))) == 1
        return self.problem_.reads_texts and is_list and all(isinstance(row, str) for row in data)

    def _table(self, data: Data, items: Data, reading: Reading | None, options: dict[str, Any] | None = None) -> Table:
        check_is_fitted(self)
        reading = self._reading(reading)
        if self._holds_texts(data):
            data = [{"text": text} for text in data]
        table = as_table(data, reading, multilabel=self.problem_.has_label_sets).ignoring(self._ignored())
        if items is not None:
            table = replace(table, items=as_table(items, reading).ignoring(self._ignored()))
        self.problem_.require_named(table, options or {})
        return table

    def _ignored(self) -> Sequence[str]:
        return () if self.features is None else self.features.ignore

    def _results(self, problem: Problem, table: Table, request: Predicting) -> pl.DataFrame:
        results = problem.predict_table(self.trained, table, request)
        if not request.sort:
            return results
        from preflearn.tables._shortlist import best_first

        return best_first(problem, results)

    def _call(self, name: str, data: Data, *more: Any, **given: Any) -> Any:
        """Give one of the estimator's methods the rows' features, and those of their roles that it takes."""
        table = self._table(data, None, None)
        arguments, options = self.problem_.arguments(self.trained, table, given)
        method = getattr(self.estimator_, name)
        if options.keys() - given.keys():
            unfilled = list(inspect.signature(method).parameters)[len(arguments) + len(more) :]
            options = {name: value for name, value in options.items() if name in unfilled or name in given}
        return method(*arguments, *more, **options)


def _with_integer_ids(results: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Ids are text inside. Those that came as integers go back so, and then join the frames that they came from."""
    texts = [results[name] for name, dtype in results.schema.items() if name in names and dtype == pl.String]
    numbers = [(text, text.cast(pl.Int64, strict=False)) for text in texts]
    return results.with_columns(own for text, own in numbers if own.cast(pl.String).equals(text))
