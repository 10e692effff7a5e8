"""The parts of a date, as numbers and as levels. Dates are days since 1970."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from linfit.arrays import Floats, Ints, Texts

DAY = 86_400_000  # milliseconds, to which times are rounded
_THURSDAY = 3  # days after Monday, on which 1970 began
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_WEEKDAYS = "Mon Tue Wed Thu Fri Sat Sun".split()  # noqa: SIM905


def milliseconds(days: Floats) -> Ints:
    return np.round(np.nan_to_num(days) * DAY).astype(np.int64)


def dates(days: Floats) -> np.ndarray:
    return (milliseconds(days) // DAY).astype("datetime64[D]")


def months(days: Floats) -> Ints:
    """Since January 1970."""
    return dates(days).astype("datetime64[M]").astype(np.int64)


PARTS: dict[str, Callable[[Floats], Ints]] = {
    "year": lambda days: 1970 + months(days) // 12,
    "quarter": lambda days: months(days) % 12 // 3 + 1,
    "month": lambda days: months(days) % 12 + 1,
    "weekday": lambda days: (milliseconds(days) // DAY + _THURSDAY) % 7 + 1,
    "hour": lambda days: milliseconds(days) % DAY // (DAY // 24),
}
# Each starts with its number, so that the levels sort in the calendar's order.
_LEVELS: dict[str, Callable[[int], str]] = {
    "quarter": lambda quarter: f"Q{quarter}",
    "month": lambda month: f"{month:02} {_MONTHS[month - 1]}",
    "weekday": lambda day: f"{day} {_WEEKDAYS[day - 1]}",
}


def part_levels(part: str, values: Floats) -> Texts:
    """The level for each value of a part. A missing one is blank."""
    coded, spell = pa.array(values, from_pandas=True).dictionary_encode(), _LEVELS.get(part, str)
    levels = pa.array([spell(int(value)) for value in coded.dictionary.to_pylist()], pa.string())
    return levels.take(coded.indices).fill_null("")
