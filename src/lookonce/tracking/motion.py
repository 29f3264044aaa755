"""Kalman filters for all of a camera's tracks at once, stepped by real time.

A box is its centre x, centre y, width and height, each with a filter of its own. The centre moves
at a nearly constant velocity, and the size drifts. Noise is in units of the box's own width (for x
and width) or height, and time in seconds, so nothing depends on resolution or frame rate.
"""

import numpy as np
from numpy.typing import NDArray

from lookonce.boxes import Floats, Indices

# Standard deviations.
_MEASUREMENT = np.array([[0.045], [0.045], [0.05], [0.05]])  # of a box with a score of 0.75
_ACCELERATION = np.array([[0.12], [0.12], [0], [0]])  # of the change in velocity over a second
_DRIFT = np.array([[0], [0], [0.12], [0.12]])  # of the change in size over a second
_FIRST_VELOCITY = np.array([[3.0], [3.0], [0], [0]])

# Limits on the logarithm of the factor by which a scene's variances differ from those above.
_MIN_LOG_NOISE, _MAX_LOG_NOISE = -1.0, 3.0
# Where motion is erratic, a velocity fades: by this much a second for each unit of that logarithm.
_DAMPING = 0.5
# An error of more than this many standard deviations is a manoeuvre or a faulty box.
_OUTLIER = 2.0
# A manoeuvre that shows as an error of one pixel may have changed the speed by this many a second.
_MANOEUVRE = 2.0
# One misplaced edge changes a box's size, and moves its centre by about this share of that.
_EDGE_SHARE = 0.7
# The camera's last shift goes on: this share of it joins each velocity, over a step and this long.
_PAN_SHARE, _PAN_SECONDS = 0.5, 0.1
_MIN_WITNESSES = 3

_UNIT = np.array([2, 3, 2, 3])


class Motion:
    """The filters of N tracks. Boxes are (4, N), and `scores` have 0.5 as the model's threshold."""

    def __init__(self) -> None:
        # Mean, velocity, and the covariance's three entries: mean², mean × velocity, velocity².
        self._state = np.empty((5, 4, 0))
        self._log_noise = np.zeros((4, 1))
        self._step = 0.0

    @property
    def boxes(self) -> Floats:
        """Where the objects are expected."""
        mean: Floats = self._state[0]
        return mean

    def add(self, boxes: Floats, scores: Floats) -> None:
        units = boxes[_UNIT] ** 2
        new = np.zeros((5, *boxes.shape))
        new[0], new[2] = boxes, self._noise(units) * _doubt(scores)
        new[4] = _FIRST_VELOCITY**2 * units
        self._state = np.concatenate([self._state, new], axis=2)

    def keep(self, kept: NDArray[np.bool_]) -> None:
        self._state = self._state.compress(kept, axis=2)

    def predict(self, seconds: float) -> None:
        self._step = seconds
        if not self._state.size:
            return
        mean, velocity, variance, covariance, velocity_variance = self._state
        units = mean[_UNIT] ** 2 * (np.exp(self._log_noise) * seconds)
        kick = _ACCELERATION**2 * units
        mean += seconds * velocity
        variance += seconds * (2 * covariance + seconds * (velocity_variance + kick / 3))
        variance += _DRIFT**2 * units
        covariance += seconds * (velocity_variance + kick / 2)
        velocity_variance += kick
        velocity *= np.exp(-_DAMPING * seconds * max(0, self._log_noise[:2].sum() / 2))

    def log_likelihoods(self, boxes: Floats, scores: Floats) -> Floats:
        """(N, M): how well each of M boxes fits each track, up to a constant.

        Errors are taken to be Cauchy, not normal: occlusion and turns make large ones common.
        """
        units = self.boxes[_UNIT] ** 2
        spreads = self._noise(np.ones((4, 1)))[:, :, None] * _doubt(scores)
        spreads = spreads + (self._state[2] / units)[:, :, None]  # (4, N, M)
        errors = boxes[:, None, :] - self.boxes[:, :, None]
        errors *= errors
        errors /= spreads * units[:, :, None]
        fits: Floats = -2.5 * np.log1p(errors.sum(axis=0)) - 0.5 * np.log(spreads.prod(axis=0))
        return fits

    def follow_camera(self, rows: Indices, boxes: Floats) -> bool:
        """Move every track by the error that these tracks share, and say whether any was."""
        if len(rows) < _MIN_WITNESSES:
            return False
        errors = boxes[:2] - self.boxes[:2, rows]
        shift = _median(errors)
        # The median's own variance, from the median absolute deviation, shrinks it towards zero.
        variance = (2.3 * _median(np.abs(errors - shift))) ** 2 / (len(rows) - 1)
        shift *= shift**2 / (shift**2 + variance + 1e-9)
        self._state[0, :2] += shift
        self._state[1, :2] += shift * (_PAN_SHARE / (self._step + _PAN_SECONDS))
        return True

    def correct(
        self, rows: Indices, boxes: Floats, scores: Floats, steady: NDArray[np.bool_]
    ) -> None:
        """Update `rows` with their boxes. The `steady` among them show how noisy the scene is."""
        state = self._state.take(rows, axis=2)
        mean, velocity, variance, covariance, velocity_variance = state
        noise = self._noise(mean[_UNIT] ** 2) * _doubt(scores)
        errors = boxes - mean
        squares = errors**2
        surprise = squares / (variance + noise)
        self._adapt(surprise.compress(steady, axis=1))

        # A sudden change of size is more often occlusion than truth, and it drags the centre too.
        noise[2:] *= 1 + surprise[2:] / _OUTLIER**2
        noise[:2] += _EDGE_SHARE**2 * squares[2:]
        total = variance + noise
        mean += variance / total * errors
        velocity += covariance / total * errors
        velocity_variance -= covariance**2 / total
        state[2:4] *= noise / total
        # A large error that is left to the centre means that the object turned or stopped.
        velocity_variance[:2] += _MANOEUVRE**2 * np.maximum(squares - _OUTLIER**2 * total, 0)[:2]
        self._state[:, :, rows] = state

    def _noise(self, units: Floats) -> Floats:
        noise: Floats = _MEASUREMENT**2 * np.exp(self._log_noise) * units
        return noise

    def _adapt(self, surprise: Floats) -> None:
        """Scale all noise, over about a second, until errors are as large as the filters expect."""
        # 0.9 is the mean square of a normal variable that is clipped at two standard deviations.
        excess = (np.minimum(surprise, _OUTLIER**2) - 0.9).sum(axis=1, keepdims=True)
        self._log_noise += min(self._step, 0.2) * excess / (surprise.shape[1] + 2)
        self._log_noise = np.minimum(np.maximum(self._log_noise, _MIN_LOG_NOISE), _MAX_LOG_NOISE)


def _doubt(scores: Floats) -> Floats:
    """A weaker box is placed less well: the NSA Kalman filter of GIAOTracker (Du et al., 2021)."""
    return ((1.035 - scores) / 0.285) ** 2


def _median(values: Floats) -> Floats:
    """(K, N) -> (K, 1), in a fraction of `np.median`'s time on short rows."""
    ordered, count = np.sort(values, axis=1), values.shape[1]
    return (ordered[:, count // 2, None] + ordered[:, (count - 1) // 2, None]) / 2
