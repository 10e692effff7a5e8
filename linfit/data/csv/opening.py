"""What the opening rows of a CSV file show of each column."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Mask, Texts
from linfit.data import dates, numbers
from linfit.data.evidence import Evidence
from linfit.data.kinds import Plain, Seen, may_be_label
from linfit.data.texts import matches
from linfit.options import ReadOptions

_FEW_ROWS = 50  # in which a column nearly always proves its decimal mark, if it has one
_FEWEST_PROOFS = 3  # fewer could be odd cells, and call for a look at the whole column


def survey(columns: Sequence[Texts], names: Sequence[str], options: ReadOptions) -> dict[str, Seen]:
    """Says what each column shows in the opening.

    Plain numbers are recognised in all columns at once, which is quick for a wide file.
    """
    rows, seen = len(columns[0]), dict[str, Seen]()
    if rows and not options.date_format:
        cells = pc.utf8_trim_whitespace(pa.concat_arrays(columns))
        few = cells.take(
            np.add.outer(rows * np.arange(len(names)), np.arange(min(rows, _FEW_ROWS))).ravel()
        )
        # Any other whole number rules out dates written as digits alone.
        is_undated = matches(few, "^-?[0-9]+$") & ~matches(few, dates.DIGITS_ONLY_SHAPE)
        signs: dict[Plain, tuple[Mask, str]] = {
            "whole": (is_undated & ~numbers.is_missing(few, options.na), "[-+]?[0-9]+"),
            ".": (numbers.proves(few, "."), numbers.plain_pattern(".")),
            ",": (numbers.proves(few, ","), numbers.plain_pattern(",")),
        }
        counts = {
            plain: sign.reshape(len(names), -1).sum(axis=1) for plain, (sign, _) in signs.items()
        }
        shown = {plain: count >= min(rows, _FEWEST_PROOFS) for plain, count in counts.items()}
        shown["whole"] = (counts["whole"] > 0) & (counts["."] == 0) & (counts[","] == 0)
        for plain, (_, pattern) in signs.items():
            if shown[plain].any():
                fits = matches(cells, f"^{pattern}$")
                fits[~fits] = numbers.is_missing(cells.filter(~fits), options.na)
                found = np.flatnonzero(shown[plain] & fits.reshape(len(names), -1).all(axis=1))
                named = (names[j] for j in found.tolist())
                seen.update((name, plain) for name in named if not may_be_label(name))
    return {
        name: seen.get(name) or Evidence.of(pc.utf8_trim_whitespace(cells), options.na)
        for name, cells in zip(names, columns)
    }
