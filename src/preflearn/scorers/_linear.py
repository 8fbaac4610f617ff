"""The linear scorer: ½‖w‖² + C · risk, minimised in memory, chunk by chunk, or on a cluster."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from preflearn import distributed, solvers
from preflearn._utils.errors import InputError
from preflearn._utils.threads import thread_count
from preflearn._utils.types import Mask, Matrix, MatrixLike
from preflearn.losses import Loss, Perceptron
from preflearn.preferences import Blocks, blocks_of, training_blocks
from preflearn.scorers._c_path import CPath, typical_spread, variances
from preflearn.scorers._coding import coding_matrix, narrowed
from preflearn.scorers._scorer import Fit, HeldOut, Path, Scorer, check_numbers
from preflearn.scorers._streaming import learn_chunk, on_known_nodes
from preflearn.scorers._training import LinearTraining
from preflearn.scorers._weights import Basis, FittedLinear, FittedWeights, OwnFeatures

if TYPE_CHECKING:
    from preflearn.distributed import Supervised
    from preflearn.risk import Objective

_HELD_OUT_TOL = 0.03


@dataclass(kw_only=True, repr=False, eq=False)
class Linear(Scorer):
    """Its parameters are the margin machines' of the same names."""

    C: float = 1.0
    fit_intercept: bool = False
    coding: str | ArrayLike = "one_vs_all"
    n_codes: int | None = None
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: int = 300
    n_jobs: int | None = None
    random_state: Any = 0

    name: ClassVar = "linear"
    fitted_type: ClassVar[type[FittedWeights]] = FittedLinear

    def check(self, X: MatrixLike) -> Matrix:
        return check_numbers(X, thread_count(self.n_jobs))

    def fit(
        self, X: Matrix, objective: Objective, start: solvers.Solution | None = None, held_out: Mask | None = None
    ) -> Fit:
        training = self._training(X, objective)
        if held_out is None:
            return self._solve(training, start)
        problem = training.problem
        linear = training.problem.linear
        is_kept = ~held_out[problem.blocks.supervision]
        rough = replace(self._solver(), tol=max(self.tol, _HELD_OUT_TOL))
        trial = rough.solve(replace(problem, blocks=problem.blocks.subset(is_kept)), float(self.C), start)
        fit = self._solve(training, solvers.start_from_part(trial, problem.blocks, is_kept))
        scores, thresholds = np.split(linear.values(trial.theta), [linear.n_scores])
        scores = scores.reshape(-1, linear.n_labels)[held_out] - thresholds[0] + fit.scorer.thresholds[0]
        return replace(fit, held_out=HeldOut(np.flatnonzero(held_out), scores))

    def path(self, X: Matrix, objective: Objective) -> Path:
        training = self._training(X, objective)
        return CPath(training, self._solver, typical_spread(variances(training.problem.linear.features)))

    def partial_fit(self, X: Matrix, objective: Objective, previous: Fit | None) -> Fit:
        blocks = blocks_of(objective.preferences, X.shape[0])
        known = None if previous is None else previous.scorer
        if known is not None:
            if not isinstance(known, self.fitted_type):
                raise InputError("The kernel or scorer has changed since the last fit. Change it back, or call fit.")
            blocks = on_known_nodes(blocks, known)
        features, basis = self._stream_basis(X, known)
        coding = self._coding(blocks)
        if coding is not None and known is not None and known.coding is not None:
            coding = known.coding
        model = self._label_model(blocks, coding)
        linear = solvers.LinearMap(solvers.FeatureMatrix(features), blocks.n_labels, blocks.follows, model)
        total_cost = blocks.total_cost() + (0.0 if known is None else known.total_cost)
        training = LinearTraining(solvers.LinearProblem(linear, blocks, objective.loss), basis, coding, total_cost)
        fitted = learn_chunk(training, known, self.C, check_random_state(self.random_state))
        return Fit(fitted, n_iter=1 if previous is None else previous.n_iter + 1)

    def check_cluster(self, loss: Loss) -> None:
        if self.solver not in ("auto", "newton") or isinstance(loss, Perceptron):
            raise InputError("A cluster runs only the newton solver. Drop the solver setting, and the perceptron loss.")

    def fit_on_cluster(self, data: Supervised, loss: Loss, start: solvers.Solution | None = None) -> Fit:
        data, basis = self._cluster_basis(data)
        parts = data.parts
        coding = self._coding(data.outline)
        center = None
        model = self._label_model(data.outline, coding)
        if _can_center(data.outline, model):
            totals = distributed.compute(list(map(distributed.later(distributed.Part.column_totals), parts)))
            center = solvers.center_of(np.sum(totals, axis=0)).astype(data.dtype)
            centered = distributed.later(distributed.Part.centered)
            parts = distributed.persist([centered(part, center) for part in parts])
        outline = distributed.Part(np.zeros((0, data.n_columns)), data.outline).problem(model, loss)

        def open_oracle(problem: solvers.LinearProblem) -> Any:
            return nullcontext(distributed.ClusterOracle(parts, model, problem.loss))

        training = LinearTraining(outline, basis, coding, data.total_cost, center, open_oracle)
        return replace(self, solver="newton")._solve(training, start)

    def _basis(self, X: Matrix, blocks: Blocks) -> tuple[Matrix, Basis]:
        """Return the features to fit weights on. Likewise the next two, for a stream and on a cluster."""
        return X, OwnFeatures()

    def _stream_basis(self, X: Matrix, known: Any) -> tuple[Matrix, Basis]:
        return X, OwnFeatures()

    def _cluster_basis(self, data: Supervised) -> tuple[Supervised, Basis]:
        return data, OwnFeatures()

    def _training(self, X: Matrix, objective: Objective) -> LinearTraining:
        blocks = training_blocks(objective.preferences, X.shape[0])
        features, basis = self._basis(X, blocks)
        coding = self._coding(blocks)
        center = None
        model = self._label_model(blocks, coding)
        # A ranker sees only differences between rows. It is spared the copy unless rounding requires it.
        is_ranker = blocks.n_labels == 1 and not blocks.n_thresholds
        if _can_center(blocks, model) or (is_ranker and solvers.has_far_column(features)):
            totals = solvers.column_totals(features, blocks.cost_per_row(X.shape[0]))
            center = solvers.center_of(totals).astype(features.dtype)
            features = solvers.centered(features, center, in_place=features is not X)
        shared = solvers.FeatureMatrix(features, thread_count(self.n_jobs))
        linear = solvers.LinearMap(shared, blocks.n_labels, blocks.follows, model)
        return LinearTraining(
            solvers.LinearProblem(linear, blocks, objective.loss), basis, coding, blocks.total_cost(), center
        )

    def _solve(self, training: LinearTraining, start: solvers.Solution | None) -> Fit:
        solver = replace(self._solver(), open_oracle=training.open_oracle)
        solution = solver.solve(training.problem, float(self.C), start)
        return replace(training.fit(solution), warning=training.warning(solution, self.C, self.tol))

    def _solver(self) -> solvers.Solver:
        return solvers.Solver(self.solver, self.tol, self.max_iter, check_random_state(self.random_state))

    def _coding(self, blocks: Blocks) -> Any:
        return coding_matrix(self.coding, blocks.n_labels, self.n_codes, self.random_state)

    def _label_model(self, blocks: Blocks, coding: Any) -> solvers.LabelModel:
        return solvers.LabelModel(narrowed(coding), self.fit_intercept, blocks.learns_thresholds)


def _can_center(blocks: Blocks, model: solvers.LabelModel) -> bool:
    """Whether the offsets can make up for centring."""
    return model.has_intercepts or (blocks.n_labels == 1 and blocks.n_thresholds > 0 and blocks.learns_thresholds)
