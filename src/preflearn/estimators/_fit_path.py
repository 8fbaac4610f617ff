"""A margin machine's fits to one sample along its scorer's path, for a search to choose from."""

import copy
from typing import Any

from sklearn.base import clone

from preflearn._utils.private_api import check_parameters
from preflearn._utils.sample import Sample
from preflearn.estimators._margin_machine import MarginMachine


class FitPath:
    """The preferences and any kernel features are built once, and serve every step."""

    def __init__(self, machine: MarginMachine, sample: Sample) -> None:
        self._machine = clone(machine)
        check_parameters(self._machine)
        self._sample, scorer, objective = self._machine._supervise(sample)
        self._path = scorer.path(self._sample.X, objective)
        self.first, self.steps = self._path.first, self._path.steps

    def settings(self, step: int) -> dict[str, Any]:
        """Return the machine's parameters at this step."""
        return self._path.settings(step)

    def fit(self, step: int, held_out: Sample, *, calibrate: bool = False) -> MarginMachine:
        """Return the fitted machine. Probabilities take a fit of their own, so they are calibrated only on request."""
        machine = copy.copy(self._machine).set_params(**self.settings(step))
        machine._adopt(self._path.fit(step))
        task = machine._task()
        if task.readout_decides:
            machine._fit_readout(held_out, machine._scores(held_out.X))
        elif calibrate and task.calibrates:
            machine._fit_readout(self._sample, machine.scorer_.scores(self._sample.X))
        return machine
