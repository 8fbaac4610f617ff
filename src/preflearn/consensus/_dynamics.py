"""Learn how skills move, as the settings under which each game was best forecast from those before it."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import least_squares

from preflearn._utils.types import Floats
from preflearn.consensus._filter import Dynamics, Filtered, TimedGames, run_filter

_FIRST_STAGE = 32
# Log-normal priors, with the games' span as the unit of time and their typical margin as the unit of points.
_PRIOR_MEDIAN = Dynamics(
    level_variance=0.7,
    drift_variance=0.3,
    form_variance=0.1,
    fading_rate=10.0,
    context_variance=0.1,
    tie_width=0.3,
    margin_scale=1.8,
    margin_variance=2.5,
)
_PRIOR_DEVIATION = np.array([1.0, 2.0, 1.5, 2.0, 1.5, 2.0, 0.5, 0.5])
_LOG_LIKELIHOOD_TOL = 0.1


def stages(n_games: int) -> Iterator[tuple[int, int]]:
    """Cut the games into runs that double in length. Each is forecast with settings learned before its start."""
    start = 0
    stop = _FIRST_STAGE
    while start < n_games:
        yield start, min(stop, n_games)
        start = stop
        stop = 2 * stop


def effect_variances(covariates: Floats) -> Floats:
    """Return priors under which each covariate adds about one log-odd. One that has only been 0 is not used yet."""
    squares = (covariates**2).sum(axis=0)
    return np.count_nonzero(covariates, axis=0) / np.where(squares > 0, squares, 1)


class DynamicsSearch:
    """Turns *offsets*, the logs of the settings over their prior medians, into settings that suit these games."""

    def __init__(self, games: TimedGames, drift: float | str) -> None:
        self._games = games
        span = games.times[-1] - games.times[0] if len(games) else 0.0
        per_span = 1 / span if span else 0.0
        margins = games.margins[~np.isnan(games.margins)]
        learns_drift = isinstance(drift, str)
        units = Dynamics(
            level_variance=1.0,
            drift_variance=learns_drift * per_span,
            form_variance=float(learns_drift),
            fading_rate=learns_drift * per_span,
            context_variance=1.0,
            tie_width=float((games.outcome == 0.5).any()),
            margin_scale=1 / np.sqrt(np.mean(margins**2)) if margins.any() else 0.0,
            margin_variance=float(margins.any()),
        )
        self._medians = np.multiply(units, _PRIOR_MEDIAN)
        self._is_free = np.array(units._replace(context_variance=float((games.contexts >= 0).any()))) > 0
        self._fixed = {} if learns_drift else {"drift_variance": float(drift) ** 2}
        self._effect_variances = effect_variances(games.covariates)

    def dynamics(self, offsets: Floats) -> Dynamics:
        return Dynamics(*(self._medians * np.exp(offsets)).tolist())._replace(**self._fixed)

    def run(self, games: TimedGames, offsets: Floats) -> Filtered:
        return run_filter(games, self.dynamics(offsets), self._effect_variances)

    def learn(self, start: Floats) -> Floats:
        """Return the most probable offsets."""
        offsets = np.zeros(len(start))
        games = self._games
        if not len(games):
            return offsets
        is_win = games.outcome == 1
        is_loss = games.outcome == 0

        def residuals(free: Floats) -> Floats:
            # Half their squares sum to the log loss, so Gauss-Newton steps are close to Fisher scoring, and few.
            offsets[self._is_free] = free
            found = self.run(games, offsets)
            chances = np.where(is_win, found.win, np.where(is_loss, found.loss, 1 - found.win - found.loss))
            surprises = np.sqrt(-2 * np.log(np.maximum(chances, 1e-12)))
            # Outcomes hardly tell the common scale of all variances, on which intervals depend. The margins' errors do.
            misfits = found.misfits[~np.isnan(found.misfits)]
            miscalibration = np.sqrt(len(misfits) / 2) * np.log((1 + misfits.sum()) / (1 + len(misfits)))
            return np.concatenate([surprises, [miscalibration], free / _PRIOR_DEVIATION[self._is_free]])

        best = least_squares(
            residuals,
            start[self._is_free],
            x_scale=_PRIOR_DEVIATION[self._is_free],
            ftol=min(_LOG_LIKELIHOOD_TOL / len(games), 1e-4),
            max_nfev=30,
        )
        offsets[self._is_free] = best.x
        return offsets
