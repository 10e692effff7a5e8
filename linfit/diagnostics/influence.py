"""Tells of rows that sway a fit, of uneven noise, and of checks that could not be made."""

import math
from collections.abc import Iterator

from linfit.arrays import Floats
from linfit.data.rows import Origin
from linfit.inference.influence import GREAT_DISTANCE
from linfit.notices import Notice, listing, note


def sway_notices(
    origin: Origin, distances: Floats, names_file: bool, are_listed: bool
) -> Iterator[Notice]:
    """Names the rows whose Cook's distance is great.

    They come greatest first, and NaN marks one that alone sets a slope.
    """
    swaying = [
        (origin.location(row) if names_file else origin.location(row).rpartition(", ")[2])
        + (
            " (it alone sets a numeric term)"
            if math.isnan(far)
            else f" (Cook's distance {far:.3g})"
        )
        for row, far in enumerate(distances.tolist())
        if not far <= GREAT_DISTANCE
    ]
    if swaying:
        message = f"The fit rests heavily on {listing(swaying, 5)}. Check for mistakes there."
        yield note(
            "influential-rows", message + " --outliers 10 shows the figures." * (not are_listed)
        )


def not_checked(sway: bool, noise: bool) -> Iterator[Notice]:
    checks = ["a row that sways the fit, for which the extremes leave room"] * sway
    if checks := checks + ["uneven noise"] * noise:
        yield note(
            "not-checked",
            f"Looking for {', and for '.join(checks)}{',' * sway} needs the rows, which cannot be "
            "read here. Fit the data files to check.",
        )


def uneven_noise(trend: float, fix: str = "--se hc3") -> Iterator[Notice]:
    if trend:
        yield note(
            "uneven-noise",
            f"The residuals {'grow' if trend > 0 else 'shrink'} as the prediction rises. θ holds, "
            f"but classic errors and prediction limits presume even noise. Use {fix}, or "
            "--weights.",
        )
