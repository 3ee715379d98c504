"""Finds sums that a text gets wrong, such as "6 * 7 = 48". Whatever might be read another way is let pass."""

import ast
import operator
import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

_LONGEST_LINE = 500
_OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_NUMBER = r"\d+(?:\.\d+)?"
# Applied in turn, these leave plain arithmetic.
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"<<.*?>>|\\?\$|\\left|\\right|(?<=\d),(?=\d{3}(?!\d))", ""),
        (rf"(?<![\d.])(?<!\d )\\[dt]?frac\{{({_NUMBER})\}}\{{({_NUMBER})\}}", r"(\1/\2)"),
        (r"\\times|\\cdot|\N{MULTIPLICATION SIGN}|(?<=[\d)] )(?:x|times)(?= [\d(])", "*"),
        (r"\\div|÷|(?<=\d )divided by(?= \d)", "/"),
        (r"(?<![\d.])\.(?=\d)", "0."),
        (r"(?<=\d)(?: [A-Za-z]{2,}){1,3}(?= [-+*/=] )| \([A-Za-z][A-Za-z' ]+\)", ""),
    )
]
_OPERAND = rf"\(*-?{_NUMBER}\)*"
_SUM = rf"{_OPERAND}(?: ?[-+*/] ?{_OPERAND})"
_LEFT = re.compile(rf"(?:^|[A-Za-z]{{2}}[,:.]? |: ?|\\[(\[] ?)\s*({_SUM}+) *$")
_RIGHT = re.compile(rf" *(?>({_SUM}*))(?=[.,;]?$|[.,;]? ?\\[)\]]|[.,;]? [A-Za-z]{{2}}|[.,;] | $)")
# With one of these in sight, an equation may not mean what it says.
_DOUBTFUL = re.compile(
    r"\bmod|\\pmod|\bbase\b|binary|remainder|%|percent|\bcents\b|illion|thousand|dozen|"
    r"(?<!\\)\b(?:(?<!total )of|not|times|plus|minus|twice|half|than) \(?\d[^A-Za-z]*=|/ ?\d+ ?/|"
    r"hour.*minute|minute.*hour|f(?:oo|ee)t.*inch|pound.*ounce",
    re.IGNORECASE,
)


def _value(node: ast.expr) -> Fraction:
    match node:
        case ast.BinOp(left, symbol, right):
            return _OPERATIONS[type(symbol)](_value(left), _value(right))
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
    return Fraction(ast.unparse(node))


def _agree(left: str, right: str) -> bool:
    """A result may be rounded either way, and may be the start of the next sum, as in "3 + 4 = 7 * 2 = 14"."""
    value, first = _value(ast.parse(left, mode="eval").body), re.findall(rf"-?{_NUMBER}", right)[0]
    last_place = Fraction(1, 10 ** len(first.partition(".")[2]))
    rounded = value % last_place != 0 and abs(value - Fraction(first)) < last_place
    return rounded or value in (Fraction(first), _value(ast.parse(right, mode="eval").body))


def _verdicts(line: str) -> Iterator[bool]:
    for pattern, plain in _SPELLINGS:
        line = pattern.sub(plain, line)
    for before, after in pairwise(line.split("=")):
        left, right = _LEFT.search(before), _RIGHT.match(after)
        if left and right:
            try:
                yield _agree(left[1], right[1])
            except (SyntaxError, ValueError, ZeroDivisionError):  # unbalanced brackets, or a numeral such as 007
                continue


def has_slip(text: str) -> bool:
    lines = (line for line in text.splitlines() if "=" in line and len(line) <= _LONGEST_LINE)
    return not all(verdict for line in lines if not _DOUBTFUL.search(line) for verdict in _verdicts(line))
