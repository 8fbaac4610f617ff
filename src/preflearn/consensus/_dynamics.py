"""Learn how skills move, as the settings under which each game was best forecast from those before it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from preflearn._utils.checks import as_floats
from preflearn._utils.errors import InputError
from preflearn._utils.types import Floats, Ints
from preflearn.consensus._contests import Contests
from preflearn.consensus._filter import N_OF_EACH_KIND, Dynamics, Filtered, run_filter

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
    place_decay=0.1,
)
_PRIOR_DEVIATION = np.array([1.0, 2.0, 1.5, 2.0, 1.5, 2.0, 0.5, 0.5, 1.5])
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


def checked_dynamics(given: Mapping[str, Any], n_kinds: int, drift: float | str) -> Dynamics:
    if given.keys() != set(Dynamics._fields) or drift != "auto":
        raise InputError(f"dynamics must have the keys {', '.join(Dynamics._fields)}, and takes the place of drift.")
    for number, name in enumerate(Dynamics._fields):
        values = as_floats(given[name], name)
        if (values < 0).any() or values.shape not in ((), (n_kinds,) * (number < N_OF_EACH_KIND)):
            raise InputError(f"{name} must be a number from 0, as in the dynamics_ of a fit; got {given[name]!r}.")
    return Dynamics(**{name: np.array(values, dtype=float).tolist() for name, values in given.items()})


class DynamicsSearch:
    """Turns *offsets*, the logs of the settings over their prior medians, into settings that suit these games."""

    def __init__(self, games: Contests, kinds: Ints, n_kinds: int, drift: float | str) -> None:
        self._games = games
        self._kinds = kinds
        self._repeats = np.where(np.arange(len(Dynamics._fields)) < N_OF_EACH_KIND, n_kinds, 1)
        span = games.times[-1] - games.times[0] if len(games) else 0.0
        per_span = 1 / span if span else 0.0
        margins = games.margins[~np.isnan(games.margins)]
        learns_drift = isinstance(drift, str)
        units = Dynamics(
            level_variance=1 / n_kinds,
            drift_variance=learns_drift * per_span / n_kinds,
            form_variance=learns_drift / n_kinds,
            fading_rate=learns_drift * per_span,
            context_variance=1.0,
            tie_width=float(games.is_tied_game.any()),
            margin_scale=1 / np.sqrt(np.mean(margins**2)) if margins.any() else 0.0,
            margin_variance=float(margins.any()),
            place_decay=float((games.n_sides > 2).any()),
        )
        self._medians = np.multiply(units, _PRIOR_MEDIAN).repeat(self._repeats)
        is_free = np.array(units._replace(context_variance=float((games.contexts >= 0).any()))) > 0
        self._is_free = is_free.repeat(self._repeats)
        self._fixed = {} if learns_drift else {"drift_variance": float(drift) ** 2}
        self._effect_variances = effect_variances(games.covariates)

    def dynamics(self, offsets: Floats) -> Dynamics:
        parts = np.split(self._medians * np.exp(offsets), self._repeats.cumsum()[:-1])
        return Dynamics(*(part.squeeze().tolist() for part in parts))._replace(**self._fixed)

    def run(self, games: Contests, offsets: Floats) -> Filtered:
        return run_filter(games, self.dynamics(offsets), self._kinds, self._effect_variances)

    def learn(self, start: Floats | None) -> Floats:
        """Return the most probable offsets."""
        offsets = np.zeros(len(self._medians))
        games = self._games
        if not len(games):
            return offsets
        deviations = _PRIOR_DEVIATION.repeat(self._repeats)[self._is_free]
        is_told = games.n_sides.repeat(games.n_sides) > 2
        is_told[games.side_starts[:-1]] = True

        def residuals(free: Floats) -> Floats:
            # Half their squares sum to the log loss, so Gauss-Newton steps are close to Fisher scoring, and few.
            offsets[self._is_free] = free
            found = self.run(games, offsets)
            surprises = np.sqrt(-2 * np.log(np.maximum(found.chances[is_told], 1e-12)))
            # Outcomes hardly tell the common scale of all variances, on which intervals depend. The margins' errors do.
            misfits = found.misfits[~np.isnan(found.misfits)]
            miscalibration = np.sqrt(len(misfits) / 2) * np.log((1 + misfits.sum()) / (1 + len(misfits)))
            return np.concatenate([surprises, [miscalibration], free / deviations])

        best = least_squares(
            residuals,
            (offsets if start is None else start)[self._is_free],
            x_scale=deviations,
            ftol=min(_LOG_LIKELIHOOD_TOL / is_told.sum(), 1e-4),
            max_nfev=30,
        )
        offsets[self._is_free] = best.x
        return offsets
