"""Checks on a formula's bare operators, made before any term is expanded."""

import ast
import math
import re
from collections.abc import Collection

MOST_TERMS = 20_000  # beyond which expanding alone takes many seconds. A plain `.` is exempt


def skeleton_of(side: str, categories: Collection[str]) -> str:
    """A side's operators, with `c` for each category and `v` for any other variable or call."""
    stack = [""]
    for token in re.findall(r"[A-Za-z]\w*\(?|\S", side):
        if token.endswith("("):
            stack.append(token)
        elif token == ")" and len(stack) > 1:
            inner = stack.pop()
            stack[-1] += (
                "c" if inner.startswith("C(") else "v" if inner[0] != "(" else _bracketed(inner)
            )
        else:
            stack[-1] += "c" if token in categories else "v" if token[0].isalpha() else token
    return "".join(stack)


def most_terms(skeleton: str, defaults: int) -> float:
    """A bound on the terms that products and powers make, found without making them."""

    def size(node: ast.expr) -> float:
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))):
                count = int(min(size(base), 1e6))
                return sum(min(math.comb(count, k), 10**9) for k in range(1, min(power, 20) + 1))
            case ast.BinOp(left, ast.Mult(), right):
                return (size(left) + 1) * (size(right) + 1) - 1
            case ast.BinOp(left, ast.MatMult(), right):
                return size(left) * size(right)
            case ast.BinOp(left, _, right):
                return size(left) + size(right)
        return float(defaults) if isinstance(node, ast.Name) and node.id == "d" else 1.0

    text = skeleton.replace(".", "d").replace("^", "**").replace(":", "@")
    try:
        return size(ast.parse(text, mode="eval").body) - defaults
    except SyntaxError, RecursionError:  # the formula's own parser has the last word
        return 0


def _bracketed(opened: str) -> str:
    """Closes a bracket, or drops it if it holds just one variable."""
    return opened[1] if opened in ("(v", "(c") else f"{opened})"


def has_bare_arithmetic(skeleton: str) -> bool:
    """Whether a variable is raised to a power or a number divided outside I().

    After a category, `/` is nesting.
    """
    return bool(re.search(r"[vc](\^|\*\*)|v\)*/", skeleton))


def removes_intercept(skeleton: str) -> bool:
    return re.findall(r"-1|(?<![-\d.^])[01](?![\d.])|-0", skeleton)[-1:] in (["-1"], ["0"])
