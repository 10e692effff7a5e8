"""Tables as LaTeX that needs no package."""

import re
from collections.abc import Iterable, Iterator

from linfit.report.table import Table
from linfit.report.text import printable

_SPELLINGS = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}  # after \\ or !, these would be commands
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "\n": " ", "²": "$^2$", "³": "$^3$", "×": r"$\times$"}
    | {"θ": r"$\theta$", "α": r"$\alpha$", "λ": r"$\lambda$", "ᵀ": "$^T$", "≈": r"$\approx$"}
)


def render(tables: Iterable[Table]) -> Iterator[str]:
    ending = ""
    for table in tables:
        lines = []
        if not table.continues:
            sides = "".join("lr"[j in table.numbers] for j in range(len(table.columns)))
            lines += [ending] * bool(ending) + [r"\begin{table}[htbp]", r"\centering"]
            lines += [rf"\caption{{{_escaped(table.title)}}}"] * bool(table.title)
            lines += [rf"\begin{{tabular}}{{{sides}}}", r"\hline"]
            lines += [_row(table.headers), r"\hline"] if table.headers else []
        for index, row in enumerate(table.rows):
            lines += [r"\hline"] * (index == table.rule_above) + [_row(row)]
        yield "".join(f"{line}\n" for line in lines)
        caption = table.caption and f"\\par\\smallskip\\footnotesize{{}}{_escaped(table.caption)}\n"
        ending = f"\\hline\n\\end{{tabular}}\n{caption}\\end{{table}}\n"
    yield ending


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    text = re.sub("-(?=-)", "-{}", printable(text).translate(_SPELLINGS))  # or they make a dash
    return re.sub(r"^-(?=\d)", "$-$", text)
