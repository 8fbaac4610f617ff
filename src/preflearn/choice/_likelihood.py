"""The softmax loss of linear utilities with its whole Hessian, for one population or a mixture of segments."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse
from scipy.special import log_softmax, logsumexp

from preflearn._utils.arrays import expand_ranges, offsets_of, run_ids
from preflearn._utils.newton import Expansion, gram
from preflearn._utils.types import Floats, Ints, Matrix

_MAX_EXPONENT = 600.0


def step_losses(leads: Floats, offsets: Ints) -> Floats:
    """Return each step's loss, for each column of its entries' leads over its winner."""
    return np.log(np.add.reduceat(np.exp(np.minimum(leads, _MAX_EXPONENT)), offsets[:-1]))


class Logit:
    """A step costs log Σ exp(difference · coef) over its entries. The winner's difference is 0."""

    def __init__(self, differences: Matrix, offsets: Ints, weight: Floats, alpha: float) -> None:
        self.differences = differences
        self.offsets = offsets
        self.weight = weight
        self.alpha = alpha
        self._step = run_ids(offsets)
        self._entry = np.arange(offsets[-1])

    def __call__(self, coef: Floats) -> Expansion:
        chances, losses, slopes = self.by_step(coef)
        value = float(self.weight @ losses + self.alpha / 2 * coef @ coef)
        gradient = self.weight @ slopes + self.alpha * coef
        hessian = self.hessian(chances, slopes, self.weight) + self.alpha * np.eye(len(coef))
        return Expansion(value, gradient, hessian)

    def by_step(self, coef: Floats) -> tuple[Floats, Floats, Matrix]:
        """Return each entry's chance, and each step's loss and gradient."""
        leads = self.differences @ coef
        starts = self.offsets[:-1]
        # The winner's lead of 0 keeps each sum from underflowing, so only a huge lead needs a shift.
        shifts = np.zeros(len(starts))
        if leads.max() > _MAX_EXPONENT:
            shifts = np.maximum.reduceat(leads, starts)
            leads -= shifts[self._step]
        odds = np.exp(leads)
        totals = np.add.reduceat(odds, starts)
        chances = odds / totals[self._step]
        losses = np.log(totals) + shifts
        return chances, losses, sparse.csr_array((chances, self._entry, self.offsets)) @ self.differences

    def hessian(self, chances: Floats, slopes: Matrix, weight: Floats) -> Matrix:
        """Leave out the penalty, and give the steps these weights."""
        return gram(self.differences, chances * weight[self._step]) - gram(slopes, weight)

    def part(self, steps: Ints) -> "Logit":
        """Return the loss of these steps alone, without the penalty."""
        starts = self.offsets[steps]
        ends = self.offsets[steps + 1]
        entries = expand_ranges(starts, ends)[1]
        return Logit(self.differences[entries], offsets_of(ends - starts), self.weight[steps], 0.0)


class Mixture:
    """Each person makes all their choices as one segment does.

    The parameters are the segments' coefficients in turn, then the log-odds of each later segment against the first.
    `weight` is each person's. A step that weighs more than its person is one that they took several times.
    """

    def __init__(self, logit: Logit, person: Ints, weight: Floats, n_segments: int) -> None:
        self.logit = logit
        self.person = person
        self.weight = weight
        self.n_segments = n_segments
        self._repeats = logit.weight / weight[person]
        self._by_person: Matrix = sparse.csr_array((self._repeats, (person, np.arange(len(person)))))

    def split(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return a row of coefficients per segment, and the logs of the segments' shares."""
        cut = len(theta) - self.n_segments + 1
        return theta[:cut].reshape(self.n_segments, -1), log_softmax(np.append(0, theta[cut:]))

    def __call__(self, theta: Floats) -> Expansion:
        return self.by_person(theta)[0]

    def by_person(self, theta: Floats) -> tuple[Expansion, Floats, Floats]:
        """Also return each person's chance of each segment, and their weighted gradient."""
        coef, log_shares = self.split(theta)
        shares = np.exp(log_shares)
        size = coef.shape[1]
        parts = [self.logit.by_step(row) for row in coef]
        joint = log_shares - np.column_stack([self._by_person @ losses for _, losses, _ in parts])
        log_likelihoods = logsumexp(joint, axis=1)
        membership = np.exp(joint - log_likelihoods[:, None])

        # The Hessian is that with known segments, less the variance of the gradient over them (Louis, 1982).
        blocks = []
        gradients = np.zeros((len(joint), len(theta)))
        squares = np.zeros((len(theta), len(theta)))
        for segment, (chances, _, slopes) in enumerate(parts):
            weight = self.weight * membership[:, segment]
            hessian = self.logit.hessian(chances, slopes, weight[self.person] * self._repeats)
            blocks.append(hessian + self.logit.alpha * np.eye(size))
            own = np.zeros_like(gradients)
            own[:, segment * size : (segment + 1) * size] = self._by_person @ slopes
            own[:, coef.size :] = (shares - np.eye(self.n_segments)[segment])[1:]
            gradients += membership[:, [segment]] * own
            squares += gram(own, weight)
        of_shares = self.weight.sum() * (np.diag(shares) - np.outer(shares, shares))[1:, 1:]
        known = linalg.block_diag(*blocks, of_shares)
        lost = squares - gram(gradients, self.weight)

        value = self.logit.alpha / 2 * np.sum(coef**2) - self.weight @ log_likelihoods
        gradient = self.weight @ gradients
        gradient[: coef.size] += self.logit.alpha * coef.ravel()
        # Stepping as if the segments were known is the EM algorithm.
        return Expansion(value, gradient, known - lost, known), membership, self.weight[:, None] * gradients

    def hessians(self, theta: Floats) -> Iterator[Floats]:
        """Yield each person's part of the Hessian."""
        ends = np.cumsum(np.bincount(self.person))
        by_person = np.argsort(self.person, kind="stable")
        for person, steps in enumerate(np.split(by_person, ends[:-1])):
            alone = Mixture(self.logit.part(steps), np.zeros_like(steps), self.weight[[person]], self.n_segments)
            yield alone(theta).hessian
