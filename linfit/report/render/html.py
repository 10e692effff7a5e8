"""A report as one page, which loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from html import escape

from linfit.notices import Notice
from linfit.report.document import Document
from linfit.report.table import Table
from linfit.report.text import printable
lazy from linfit.report.chart import Chart
lazy from linfit.report.render.images import image_of

_HEAD = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>%s</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 60em;
  margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { font-size: 1.7em; line-height: 1.2; margin-bottom: .6em }
h2 { font-size: 1.15em; margin: 1.8em 0 .5em; break-after: avoid }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .15em 1.2em; margin: 0 }
dt { color: #566 }
dd { margin: 0 }
pre { background: #f3f5f7; padding: .6em .8em; white-space: pre-wrap; font-size: .85em }
ul { padding-left: 1.2em }
li { margin: .3em 0; white-space: pre-wrap }
.warnings { border-left: 4px solid #c77700; background: #fff7e8; padding: .1em 1em;
  margin-top: 1.5em }
.warnings h2 { margin-top: .7em }
.scroll { overflow-x: auto }
table { border-collapse: collapse; border-block: 2px solid #444; font-size: .93em }
th, td { padding: .25em .8em; text-align: left; vertical-align: top; white-space: pre-wrap }
th { border-bottom: 1px solid #888 }
.ruled td { border-top: 1px solid #888 }
.number { text-align: right; white-space: pre; font-variant-numeric: tabular-nums }
small, figcaption, .caption { color: #566; font-size: .88em }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19em, 100%%), 1fr));
  gap: 1.5em; align-items: start }
@media (min-width: 50em) { .charts { grid-template-columns: 1fr 1fr } }
figure { margin: 0 }
img { width: 100%% }
figure, tr, li { break-inside: avoid }
@media print { body { font-size: 10pt; margin: 0 } .scroll { overflow: visible } }
</style>
</head>
<body>
"""
_FOOT = "</body>\n</html>\n"


def page(document: Document) -> Iterator[str]:
    """It reads from the top: what was done, what to beware of, what was found, and the evidence."""
    story, title, (first, *others) = document.story(), _escaped(document.title), document.tables()
    yield f"{_HEAD % title}<h1>{title}</h1>\n<dl>\n"
    yield from (
        f"<dt>{_escaped(name)}</dt><dd>{_escaped(text)}</dd>\n" for name, text in story.about
    )
    yield "</dl>\n" + (story.command and f"<pre>{_escaped(story.command)}</pre>\n")
    if warnings := [notice for notice in document.notices if notice.level == "warning"]:
        yield f'<section class="warnings">\n{_notices("Warnings", warnings)}</section>\n'
    if findings := [*story.findings, *document.verdict.splitlines()]:
        yield _listed("Findings", map(_escaped, findings))
    yield story.caveat and f'<p class="caption">{_escaped(story.caveat)}</p>\n'
    yield story.summary and f"<h2>How well it fits</h2>\n<p>{_escaped(story.summary)}</p>\n"
    yield from _tables([first, *story.tables, *others])
    if charts := document.charts():
        yield f'<h2>Charts</h2>\n<div class="charts">\n{"".join(map(_figure, charts))}</div>\n'
    if notes := [notice for notice in document.notices if notice.level == "note"]:
        yield _notices("Notes", notes)
    yield _FOOT


def render(tables: Iterable[Table]) -> Iterator[str]:
    """A page of nothing but tables, which may be a long stream."""
    yield _HEAD % "linfit"
    yield from _tables(tables)
    yield _FOOT


def _listed(title: str, items: Iterable[str]) -> str:
    return f"<h2>{title}</h2>\n<ul>\n{''.join(f'<li>{item}</li>\n' for item in items)}</ul>\n"


def _notices(title: str, notices: Sequence[Notice]) -> str:
    return _listed(
        title, (f"{_escaped(n.message)} <small>[{_escaped(n.code)}]</small>" for n in notices)
    )


def _figure(chart: Chart) -> str:
    source = f"data:image/svg+xml;base64,{b64encode(image_of([chart], 'svg')).decode()}"
    image = f'<img alt="{_escaped(chart.title)}" src="{source}">'
    return f"<figure>{image}<figcaption>{_escaped(chart.hint)}</figcaption></figure>\n"


def _tables(tables: Iterable[Table]) -> Iterator[str]:
    ending = ""
    for table in tables:
        if not table.continues:
            yield ending + (table.title and f"<h2>{_escaped(table.title)}</h2>\n")
            yield '<div class="scroll"><table>\n'
            yield _row(table, table.headers, "th") if table.headers else ""
        ruled = table.rule_above
        yield "".join(_row(table, row, "td", j == ruled) for j, row in enumerate(table.rows))
        caption = table.caption and f'<p class="caption">{_escaped(table.caption)}</p>\n'
        ending = f"</table></div>\n{caption}"
    yield ending


def _row(table: Table, cells: Iterable[str], tag: str, is_ruled: bool = False) -> str:
    kinds = "", ' class="number"'
    inner = (
        f"<{tag}{kinds[j in table.numbers]}>{_escaped(c)}</{tag}>" for j, c in enumerate(cells)
    )
    return ('<tr class="ruled">' if is_ruled else "<tr>") + "".join(inner) + "</tr>\n"


def _escaped(text: str) -> str:
    return escape(printable(text))
