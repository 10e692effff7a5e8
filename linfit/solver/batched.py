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
    theta_root: Floats  # (n, n, groups): R with RRᵀ = (XᵀX)⁻¹
    centres: Floats  # 0, except for a column that lies too far from 0 to predict from as it is
    phi: Floats  # θ, and the root, for the columns less their centres
    root: Floats
    means: Floats  # of the columns but the ones, and the target
    squares: Floats  # about those means
    squared_error: Floats
    penalty: Floats  # Σλθ²
    total: Floats  # the target's spread
    is_sound: Mask


def solve_batch(
    products: Floats,
    origins: Floats,
    has_intercept: bool,
    ridge: float,
    is_scaled: Mask,
    can_centre: Mask,
    is_used: Mask,
) -> BatchSolution:
    """From the products of the ones, the other columns of X and y, each less its origin.

    Of those other columns, `is_scaled` says which are penalised at unit variance, `can_centre`
    which a model can subtract a centre from, and `is_used` which each group has. Others get θ = 0.
    """
    weight, size = products[0, 0], len(products) - 2
    centred = products[1:, 1:] - products[0, 1:] * (products[1:, :1] / weight)
    gram = centred if has_intercept else products[1:, 1:]
    spreads, squares = np.einsum("jjg->jg", gram), np.einsum("jjg->jg", products)[1:]
    variances = np.einsum("jjg->jg", centred)[:-1] / weight
    penalty = ridge * np.where(is_scaled[:, None], variances, 1.0)
    matrix = gram[:-1, :-1] + np.eye(size)[..., None] * penalty

    root = np.zeros(matrix.shape)
    for j in range(size):  # Gram-Schmidt: take from column j what the earlier ones explain
        overlap = np.einsum("ikg,ig->kg", root, matrix[:, j])
        root[:, j] = -np.einsum("ikg,kg->ig", root, overlap)
        root[j, j] = 1
        root[:, j] /= np.where(
            is_used[j], np.sqrt(matrix[j, j] - np.square(overlap).sum(axis=0)), np.inf
        )
    explained = np.einsum("ikg,ig->kg", root, gram[:-1, -1])
    theta = np.einsum("ikg,kg->ig", root, explained)
    paid = (penalty * theta**2).sum(axis=0)
    error = spreads[-1] - np.square(explained).sum(axis=0) - paid

    is_sound = (np.square(root).sum(axis=1) * squares[:-1] < _AMPLIFICATION).all(axis=0)
    is_sound &= (error > _CANCELLED_ERROR * squares[-1]) & ((spreads[:-1] > 0) | ~is_used).all(
        axis=0
    )
    means, centres = origins[1:] + products[0, 1:] / weight, np.zeros(theta.shape)

    def with_intercept(offsets: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the root, for columns whose means are these."""
        if not has_intercept:
            return theta, root
        whole = np.pad(root, ((1, 0), (1, 0), (0, 0)))
        whole[0, 0], whole[0, 1:] = weight**-0.5, -np.einsum("ig,ikg->kg", offsets, root)
        return np.vstack([means[-1] - (offsets * theta).sum(axis=0), theta]), whole

    if has_intercept:
        is_far = ~(means[:-1] ** 2 < _FAR_OFF**2 * variances) & (is_used | can_centre[:, None])
        is_sound &= ~is_far[~can_centre].any(axis=0)
        centres = origins[1:-1] * is_far
    plain = with_intercept(means[:-1])
    offsets = (origins[1:-1] - centres) + products[0, 1:-1] / weight
    shifted = with_intercept(offsets) if centres.any() else plain
    centres = np.pad(centres, ((int(has_intercept), 0), (0, 0)))
    about_means = np.einsum("jjg->jg", centred)
    return BatchSolution(
        *plain, centres, *shifted, means, about_means, error, paid, spreads[-1], is_sound
    )
