"""The normal equation for many small problems at once: XᵀXθ = Xᵀy, with a group on the last axis.

This is the plain Cholesky method, in doubles, with each step taken for all the groups together. It
has no remedy for a singular or ill-conditioned group. It only says which groups it cannot vouch
for, so that those can be fitted alone.
"""

from dataclasses import dataclass

import numpy as np

from linfit.arrays import Floats, Mask

_AMPLIFICATION = 1e3  # of rounding error, up to which doubles give 12 digits
_CANCELLED_ERROR = 1e-5  # a Σe² this small beside the target's spread has under 10 digits
_FAR_OFF = 1e6  # standard deviations from 0, beyond which θ alone predicts with under 10 digits


@dataclass(frozen=True)
class BatchSolution:
    theta: Floats  # (n, groups)
    root: Floats  # (n, n, groups): R with RRᵀ = (XᵀX)⁻¹
    squared_error: Floats
    penalty: Floats  # Σλθ²
    total: Floats  # the target's spread
    is_sound: Mask


def solve_batch(
    products: Floats, origins: Floats, has_intercept: bool, ridge: float, standardize: bool
) -> BatchSolution:
    """From the products of the ones, the other columns of X and y, each less its origin."""
    weight, size = products[0, 0], len(products) - 2
    centred = products[1:, 1:] - products[0, 1:] * (products[1:, :1] / weight)
    gram = centred if has_intercept else products[1:, 1:]
    spreads, squares = np.einsum("jjg->jg", gram), np.einsum("jjg->jg", products)[1:]
    variances = np.einsum("jjg->jg", centred)[:-1] / weight
    penalty = ridge * (variances if standardize else np.ones(variances.shape))
    matrix = gram[:-1, :-1] + np.eye(size)[..., None] * penalty

    root = np.zeros(matrix.shape)
    for j in range(size):  # Gram-Schmidt: take from column j what the earlier ones explain
        overlap = np.einsum("ikg,ig->kg", root, matrix[:, j])
        root[:, j] = -np.einsum("ikg,kg->ig", root, overlap)
        root[j, j] = 1
        root[:, j] /= np.sqrt(matrix[j, j] - np.square(overlap).sum(axis=0))
    explained = np.einsum("ikg,ig->kg", root, gram[:-1, -1])
    theta = np.einsum("ikg,kg->ig", root, explained)
    paid = (penalty * theta**2).sum(axis=0)
    error = spreads[-1] - np.square(explained).sum(axis=0) - paid

    is_sound = (np.square(root).sum(axis=1) * squares[:-1] < _AMPLIFICATION).all(axis=0)
    is_sound &= (error > _CANCELLED_ERROR * squares[-1]) & (spreads[:-1] > 0).all(axis=0)
    if has_intercept:
        means = origins[1:] + products[0, 1:] / weight
        is_sound &= (means[:-1] ** 2 < _FAR_OFF**2 * variances).all(axis=0)
        theta = np.vstack([means[-1] - (means[:-1] * theta).sum(axis=0), theta])
        slopes, root = root, np.pad(root, ((1, 0), (1, 0), (0, 0)))
        root[0, 0], root[0, 1:] = weight**-0.5, -np.einsum("ig,ikg->kg", means[:-1], slopes)
    return BatchSolution(theta, root, error, paid, spreads[-1], is_sound)
