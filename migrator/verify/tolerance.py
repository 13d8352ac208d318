"""When two numbers count as the same."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

DEFAULT_RTOL, DEFAULT_ATOL = 1e-4, 1e-5
_STEPS_PER_DEFAULT = 100


@dataclass(frozen=True)
class Tolerance:
    """A bound that is given is fixed. A default grows with the updates, as float noise does."""

    rtol: float | None = None
    atol: float | None = None

    def at(self, step: int) -> tuple[float, float]:
        growth = 1 + step / _STEPS_PER_DEFAULT
        return (
            DEFAULT_RTOL * growth if self.rtol is None else self.rtol,
            DEFAULT_ATOL * growth if self.atol is None else self.atol,
        )

    def excess(self, old: np.ndarray, new: np.ndarray, step: int) -> np.ndarray:
        """How far each pair is beyond what is allowed; positive means different. Integers must be equal."""
        if old.dtype.kind in "biu" and new.dtype.kind in "biu":
            return (old != new).astype(float)
        rtol, atol = self.at(step)
        return gaps(old, new) - (atol + rtol * np.where(np.isfinite(old), np.abs(old), 0))

    def close(self, old: np.ndarray, new: np.ndarray, step: int) -> bool:
        return old.shape == new.shape and not (self.excess(old, new, step) > 0).any()


def gaps(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Absolute differences. NaN equals NaN, and is infinitely far from every number."""
    wide = np.result_type(old.dtype, new.dtype, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        distance = np.abs(old.astype(wide) - new.astype(wide))
    same = (old == new) | (np.isnan(old) & np.isnan(new))
    return np.where(same, 0.0, np.where(np.isnan(distance), np.inf, distance))
