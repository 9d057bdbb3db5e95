"""Prints the coefficients of the polynomials in this folder's headers, lowest power first."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Fit(NamedTuple):
    """Minimises the largest `weight * |polynomial - target|` from `low` to `high`."""

    name: str
    target: Callable[[float], float]
    weight: Callable[[float], float] | None  # None is relative error.
    low: float
    high: float
    terms: int
    is_float32: bool


def solve(fit: Fit) -> tuple[list[float], float]:
    """Lawson's reweighted least squares. Each term makes up for the rounding of those before it."""
    angles = (np.arange(1000) + 0.5) * math.pi / 1000
    points = fit.low + (fit.high - fit.low) * (1 - np.cos(angles)) / 2
    target = np.array([fit.target(x) for x in points])
    weight = np.array([fit.weight(x) for x in points]) if fit.weight else 1 / target
    powers = np.vander(points, fit.terms, increasing=True) * weight[:, None]
    rest = target * weight
    coefficients = []
    for term in range(fit.terms):
        basis, emphasis = powers[:, term:], np.ones_like(points)
        for _ in range(200):
            root = np.sqrt(emphasis)
            solution = np.linalg.lstsq(basis * root[:, None], rest * root, rcond=None)[0]
            emphasis *= np.abs(basis @ solution - rest) + 1e-30
            emphasis /= emphasis.max()
        coefficients.append(float(np.float32(solution[0]) if fit.is_float32 else solution[0]))
        rest -= coefficients[-1] * powers[:, term]
    return coefficients, float(np.abs(rest).max())


def erfc_scaled(t: float) -> float:
    x = 2 / t - 2
    return math.erfc(x) * math.exp(x * x) / t


def over_root(f: Callable[[float], float]) -> Callable[[float], float]:
    """An odd function as x * p(x * x)."""
    return lambda square: f(math.sqrt(square)) / math.sqrt(square)


FITS = [
    Fit(
        "expm1_near_zero",
        lambda r: (math.expm1(r) - r) / r**2,
        lambda r: abs(r**2 / math.expm1(r)),
        low=-0.3467,
        high=0.3467,
        terms=5,
        is_float32=True,
    ),
    Fit(
        "log_of_normal",
        lambda f: (math.log1p(f) - f) / f**2,
        lambda f: abs(f**2 / math.log1p(f)),
        low=-0.293,
        high=0.4143,
        terms=8,
        is_float32=True,
    ),
    Fit(
        "erf",
        lambda x: -math.log(math.erfc(x)) / x - 1,
        lambda x: x * math.erfc(x) / math.erf(x),
        low=0.001,
        high=4,
        terms=9,
        is_float32=True,
    ),
    Fit("wide_exp2", lambda r: math.expm1(r * math.log(2)) / r, None, -0.5, 0.5, 7, False),
    Fit(
        "wide_log2", over_root(lambda z: 2 * math.atanh(z) / math.log(2)), None, 0, 0.0295, 5, False
    ),
    Fit("wide_sin", over_root(math.sin), None, 0, 2.4675, 5, False),
    Fit("wide_atan2", over_root(math.atan), None, 0, 1, 10, False),
    Fit("erfc", erfc_scaled, None, 0.16, 1, 11, False),
]

if __name__ == "__main__":
    for each in FITS:
        found, error = solve(each)
        texts = [f"{c:.9g}F" if each.is_float32 else f"{c:.14g}" for c in found]
        print(f"{each.name} (error {error:.1e}): {', '.join(texts)}")
