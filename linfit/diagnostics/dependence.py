"""Explains dependence among terms, as equations in the user's names with a fix to paste."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from linfit.design.centring import is_linear
from linfit.design.layout import ColumnLayout
from linfit.design.terms import categories, columns_of, term_name
from linfit.inference.collinearity import Relation, explain_redundant, near_relations, relation
from linfit.linalg.cholesky import Factor
from linfit.linalg.double_double import DoubleDouble
from linfit.notices import Notice, count, listing, note, option, warning
from linfit.solver.problem import Problem, Solution

_MOST_EQUATIONS, _MOST_TERMS = 6, 6
_SHOWN_IN_TARGET = 1e-8  # of its spread: a column that adds less is left out of the equation
_LOST_IN_DOUBLES = 1e-15  # a λ this small beside a sum does not change it
_RIDGE = "keep every term and shrink them with --ridge 1 (or --ridge auto)"


def dependence_notices(
    layout: ColumnLayout, problem: Problem, solution: Solution
) -> Iterator[Notice]:
    factor, diagnosis = solution.factor, solution.factor or solution.screened
    if problem.penalty is not None:
        if factor and factor.relations:
            names = listing([layout.name(position) for position in sorted(factor.relations)])
            yield warning(
                "low-precision",
                f"Other terms repeat {names}, and λ is too small to show beside values so large. "
                "The fit holds, but how θ is shared among them may have few correct digits. Use "
                "--standardize, or a larger λ.",
            )
        elif (
            not factor
            and np.mean(problem.penalty < _LOST_IN_DOUBLES * problem.gram.diagonal[:-1]) > 0.5
        ):
            yield warning(
                "low-precision",
                "λ is too small to show beside most terms. The fit holds, but if some terms repeat "
                "others, how θ is shared among them may have few correct digits. Use a larger λ.",
            )
        return
    left_out = np.flatnonzero(~diagnosis.kept[: layout.listed.stop]).tolist() if diagnosis else []
    left_out = [column for column in left_out if column >= layout.listed.start]
    features = len(problem) - problem.has_intercept
    if problem.rows <= features and not (factor and factor.rank < problem.rows):
        first = (
            len(problem) if factor is None or factor.surplus_from is None else factor.surplus_from
        )
        yield _too_many(layout, problem.rows, features, [] if solution.shares_theta else left_out)
        left_out = [position for position in left_out if position < first]
    if diagnosis and left_out:
        yield redundancy(layout, problem, diagnosis, left_out, solution.shares_theta)
    if factor is None:
        yield note(
            "not-diagnosed",
            f"With {count(len(problem), 'term')}, descent does not find every redundant one. The "
            "cost and the fitted values hold, but θ may not be unique. --ridge makes it so.",
        )
    elif factor.rank < problem.rows:
        yield from _near_redundant(layout, problem, factor)


def _too_many(layout: ColumnLayout, rows: int, features: int, left_out: list[int]) -> Notice:
    message = f"{count(rows, 'row')} cannot determine {count(features, 'feature')} (m ≤ n)"
    if left_out:
        names = listing([layout.name(position) for position in left_out])
        message += f": XᵀX has no inverse. Left out, with θ = 0: {names}"
    message += f". The fit says nothing about new rows. Add rows, {_fixes(layout, left_out)}"
    message += "" if layout.design.absorbed else " --lasso auto picks which features to delete."
    return warning("too-many-features", message + _pinv(layout))


def _pinv(layout: ColumnLayout) -> str:
    return "" if layout.design.absorbed else " --pinv gives the θ of least length."


def redundancy(
    layout: ColumnLayout, problem: Problem, factor: Factor, positions: list[int], shares_theta: bool
) -> Notice:
    # Relations among numbers come first: they are the ones that the user can simply remove.
    shown = sorted(positions, key=lambda position: bool(categories(layout.term_at(position))))
    lines = []
    for position in shown[:_MOST_EQUATIONS]:
        found = explain_redundant(problem, factor, position)
        remark = "" if len(found.terms) else " in every row"
        lines.append(f"{layout.name(position)} = {_right_side(layout, found)}{remark}")
    if rest := shown[_MOST_EQUATIONS:]:
        owners = Counter(term_name(layout.term_at(position)) for position in rest)
        lines.append(f"and {len(rest):,} more, in {listing(list(owners), 10)}")
    subject = "One term repeats" if len(positions) == 1 else f"{len(positions):,} terms repeat"
    outcome = f"θ is 0 for {'it' if len(positions) == 1 else 'them'}"
    outcome = "this is one of many θ that fit equally well" if shares_theta else outcome
    return warning(
        "redundant",
        f"XᵀX has no inverse. {subject} what earlier ones say, so {outcome}:{_indented(lines)}"
        f"The fit itself is unharmed. To settle θ, {_fixes(layout, positions)}{_pinv(layout)}",
    )


def _near_redundant(layout: ColumnLayout, problem: Problem, factor: Factor) -> Iterator[Notice]:
    numbering: dict[frozenset[str], int] = {}
    keys = (frozenset(columns_of(term)) for term in layout.design.terms)
    families = np.array([numbering.setdefault(key, len(numbering)) for key in keys])
    positions: list[int] = []
    lines: list[str] = []
    degrees = np.array([sum(variable.power for variable in term) for term in layout.design.terms])
    relations = near_relations(problem, factor, families[layout.owners], degrees[layout.owners])
    for position, inflation, found in relations:
        if not layout.listed.start <= position < layout.listed.stop:
            continue
        if len(lines) == _MOST_EQUATIONS:
            lines.append("and more")
            break
        positions.append(position)
        equation = f"{layout.name(position)} ≈ {_right_side(layout, found, digits=4)}"
        lines.append(f"{equation}  (variance inflation {inflation:.2g})")
    if positions:
        yield warning(
            "near-redundant",
            f"Some terms nearly repeat others:{_indented(lines)}They all stay in the fit, but "
            f"their θ mean little alone. To steady them, {_fixes(layout, positions)}",
        )


def perfect_fit(layout: ColumnLayout, problem: Problem, phi: DoubleDouble) -> Notice:
    smallest = _SHOWN_IN_TARGET * float(problem.deviations[-1])
    found = relation(problem, phi.high, smallest, problem.offset)
    equation = f"{layout.design.target.name} = {_right_side(layout, found)}"
    suspects = columns_of(v for position in found.terms[:100] for v in layout.term_at(position))
    message = f"The features reproduce the target exactly:{_indented([equation])}"
    if len(layout.design.features) > 1:
        drop = option("--drop", *suspects[:8])
        message += f"If a column was computed from the target, leave it out: {drop}"
    else:
        message += "Check that the target was not computed from the feature."
    return warning("perfect-fit", message)


def _indented(lines: Sequence[str]) -> str:
    return "".join(f"\n  {line}" for line in lines) + "\n"


def _right_side(layout: ColumnLayout, found: Relation, digits: int = 6) -> str:
    if len(found.terms) > _MOST_TERMS:
        owners = Counter(term_name(layout.term_at(position)) for position in found.terms)
        parts = [name if uses == 1 else f"{uses} levels of {name}" for name, uses in owners.items()]
        return f"a combination of {listing(parts, 5)}"
    addends = [
        (value, layout.name(position)) for position, value in zip(found.terms, found.coefficients)
    ]
    if found.constant or not addends:
        addends.append((found.constant, ""))
    text = ""
    for value, name in sorted(addends, key=lambda addend: addend[0] < 0):
        size = f"{abs(value):.{digits}g}"
        name = f"[{name}]" if "=" in name else name
        text += " - " if value < 0 else " + "
        text += name if name and size == "1" else f"{size} × {name}" if name else size
    return text[3:] if text.startswith(" +") else "-" + text[3:]


def _fixes(layout: ColumnLayout, positions: Sequence[int]) -> str:
    """The two remedies: delete features, or regularise."""
    terms, sizes = layout.design.terms, np.diff(layout.bounds)
    hits = Counter(layout.owners[list(positions)].tolist())
    whole = [terms[k] for k, hit in hits.items() if hit == sizes[k] and is_linear(terms[k])]
    columns = columns_of(term[0] for term in whole if isinstance(term[0].source, str))
    if columns and len(whole) == sum(map(bool, terms)):
        return "add a feature that varies."
    if 0 < len(columns) <= 12:
        delete = f"delete features with {option('--drop', *columns)}"
    elif any(variable.power > 1 for k in hits for variable in terms[k]):
        delete = "lower the degree or delete features with --drop"
    elif len(hits) == 1 and categories(terms[next(iter(hits))]):
        name = categories(terms[next(iter(hits))])[-1]
        delete = f"merge overlapping levels or delete a feature with {option('--drop', name)}"
    else:
        delete = "delete features with --drop"
    return f"{delete}, or {_RIDGE}."
