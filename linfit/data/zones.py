"""Time zones: that of a column, and times that are written without one."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from linfit.arrays import Floats, Mask, Texts
from linfit.data.dates import days_since_1970
from linfit.data.texts import matches

SEVERAL = "several"  # in place of a zone, for a column whose offsets differ
_WALL_CLOCK = " (wall clock)"
_ZONED = (
    r"(?P<time>[T ][0-9:.,]{4,}(?: ?[APap][Mm])?) ?(?P<zone>Z|UTC|[-+][0-9]{2}:?(?:[0-9]{2})?)$"
)


def wall_clock_name(name: str) -> str:
    """The name under which a column is read with each time as its own clock showed it."""
    return name + _WALL_CLOCK


def column_behind(name: str) -> str:
    return name.removesuffix(_WALL_CLOCK)


def have_zones(cells: Texts) -> Mask:
    return matches(cells, _ZONED)


def without_zones(cells: Texts) -> Texts:
    return pc.replace_substring_regex(cells, _ZONED, r"\1")


def zone_of(cells: Texts) -> str | None:
    """The one offset that the cells have, such as +05:30."""
    written = pc.extract_regex(cells, _ZONED).drop_null().field("zone").unique().to_pylist()
    digits = {"+0000" if z in ("Z", "UTC") else z.replace(":", "").ljust(5, "0") for z in written}
    return SEVERAL if len(digits) > 1 else next((f"{z[:3]}:{z[3:]}" for z in digits), None)


def from_wall_clock(days: Floats, zone: str) -> Floats:
    """Converts local times to UTC. An hour that the clocks repeat is taken the first time round."""
    stamps = pd.DatetimeIndex(np.round(days * 86_400e6).astype("datetime64[us]"))
    is_summer = np.ones(len(days), bool)
    placed = stamps.tz_localize(zone, ambiguous=is_summer, nonexistent="shift_forward")
    return days_since_1970(placed.tz_convert(None))


def is_zone(name: str) -> bool:
    try:
        return name == SEVERAL or pd.Timestamp(0, tz=name).tz is not None
    except ValueError, LookupError, OSError:
        return False
