"""CSV and JSON, with numbers that round-trip exactly."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from linfit.arrays import Floats, Texts
from linfit.data.texts import end_to_end


def as_json(document: Any) -> bytes:
    if isinstance(document, bytes):
        return document
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def number_cells(values: Floats, decimal: str = ".", blank: bytes = b"") -> Texts:
    """The shortest text of each value, and blank for NaN. orjson is 5 times as fast as Arrow."""
    if not len(values):
        return pa.array([], pa.string())
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    if not np.isfinite(values).all():
        text = text.replace(b"null", blank)
    cells = pc.split_pattern(pa.array([text], pa.string()), ",").flatten()
    return cells if decimal == "." else pc.replace_substring(cells, ".", decimal)


def inert(cells: Texts) -> Texts:
    """Text that a spreadsheet will not take for a formula."""
    return pc.replace_substring_regex(cells, r"^[-=+@\t\r]", r"'\0")


def quoted(cells: Texts, separator: str) -> Texts:
    """Puts quotes around the cells that need them."""
    blank = "|^$|\t" if separator == " " else ""
    needed = pc.match_substring_regex(cells, rf'["\r\n{re.escape(separator)}]{blank}')
    if not pc.any(needed).as_py():
        return cells
    wrapped = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needed, wrapped, cells)


def lines(columns: Sequence[Texts], separator: str) -> bytes:
    """Finished cells, joined into lines."""
    *others, last = columns
    if not len(last):
        return b""
    if not others:  # an empty line would be no row at all
        last = pc.if_else(pc.equal(last, ""), '""', last)
    ended = pc.binary_join_element_wise(last, "\n", "")
    return end_to_end(pc.binary_join_element_wise(*others, ended, separator))


def _as_texts(values: Any) -> Texts:
    return values if isinstance(values, pa.Array) else pa.array(values, pa.string())


def json_objects(columns: Mapping[str, Any]) -> bytes:
    """One object for each row of columns of numbers or text, with a comma and a line between."""
    pieces, before = [], "{"
    for key, values in columns.items():
        is_number = isinstance(values, np.ndarray) and values.dtype == float
        cells = number_cells(values, blank=b"null") if is_number else _as_texts(values)
        if not len(cells):
            return b""
        codes, quote = np.frombuffer(end_to_end(cells), np.uint8), "" if is_number else '"'
        if ((codes < 32) | (codes == ord('"')) | (codes == ord("\\"))).any():
            cells = pa.array([orjson.dumps(text)[1:-1].decode() for text in cells.to_pylist()])
        pieces += [f"{before}{orjson.dumps(key).decode()}:{quote}", cells]
        before = f"{quote},"
    return bytes(end_to_end(pc.binary_join_element_wise(*pieces, f"{before[:-1]}}},\n", "")))[:-2]


def as_csv(columns: Mapping[str, Any]) -> bytes:
    """Columns of text, numbers or None, under a header."""

    def cells(values: Any) -> Texts:
        if isinstance(values, np.ndarray):
            return number_cells(values)
        array = values if isinstance(values, pa.Array) else pa.array(values)
        texts = inert(array) if pa.types.is_string(array.type) else array.cast(pa.string())
        return quoted(texts.fill_null(""), ",")

    header = ",".join(cells(list(columns)).to_pylist()).encode() + b"\n"
    return header + bytes(lines([cells(values) for values in columns.values()], ","))
