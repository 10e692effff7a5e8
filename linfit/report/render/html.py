"""Tables and pictures as one page, which loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape

from linfit.report.table import Table
from linfit.report.text import printable

_HEAD = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>%s</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 62em;
  margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.1em; margin: 1.8em 0 .5em }
div { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid #444 }
th, td { padding: .25em .8em; text-align: left; vertical-align: top; white-space: pre-wrap }
th { border-bottom: 1px solid #888 }
.ruled td { border-top: 1px solid #888 }
.number { text-align: right; white-space: pre; font-variant-numeric: tabular-nums }
p { color: #555; font-size: .9em }
img { width: 30em; max-width: 100%%; margin-top: 1.5em }
</style>
</head>
<body>
"""


def render(tables: Iterable[Table], pictures: Iterable[tuple[str, bytes]] = ()) -> Iterator[str]:
    """Each picture is a title and an SVG image."""
    ending = None
    for table in tables:
        if ending is None:
            yield _HEAD % _escaped(table.title or "linfit")
        if not table.continues:
            yield (ending or "") + (table.title and f"<h2>{_escaped(table.title)}</h2>\n")
            yield "<div><table>\n" + (_row(table, table.headers, "th") if table.headers else "")
        ruled = table.rule_above
        yield "".join(_row(table, row, "td", j == ruled) for j, row in enumerate(table.rows))
        ending = "</table></div>\n" + (table.caption and f"<p>{_escaped(table.caption)}</p>\n")
    yield _HEAD % "linfit" if ending is None else ending
    for title, svg in pictures:
        source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
        yield f'<img alt="{_escaped(title)}" src="{source}">\n'
    yield "</body>\n</html>\n"


def _row(table: Table, cells: Iterable[str], tag: str, is_ruled: bool = False) -> str:
    kinds = "", ' class="number"'
    inner = (
        f"<{tag}{kinds[j in table.numbers]}>{_escaped(c)}</{tag}>" for j, c in enumerate(cells)
    )
    return ('<tr class="ruled">' if is_ruled else "<tr>") + "".join(inner) + "</tr>\n"


def _escaped(text: str) -> str:
    return escape(printable(text))
