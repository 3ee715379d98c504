"""Finds sums that a text gets wrong, such as "6 * 7 = 48". A sum is wrong only if every way to read it is."""

import ast
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from riemanninfer.problems.languages import with_decimal_points
from riemanninfer.problems.notation import rewrites, rewritten
from riemanninfer.problems.values.units import in_everyday_units, measure

_LONGEST_LINE = 500
_OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_NUMBER = r"\d+(?:\.\d+)?"
_CALCULATOR_NOTE = re.compile(r"<<.*?>>")
# Applied in turn, these leave plain arithmetic.
_SPELLINGS = rewrites(
    (r"\0|\\?\$|\\left|\\right|(?<=\d),(?=\d{3}(?!\d))", ""),
    (rf"(?<![\d.])(?<!\d )\\[dt]?frac\{{({_NUMBER})\}}\{{({_NUMBER})\}}", r"(\1/\2)"),
    (r"\\times|\\cdot|\N{MULTIPLICATION SIGN}|(?<=[\d)] )(?:x|times)(?= [\d(])", "*"),
    (r" ?(?:\\div|÷|(?<=\d )divided by(?= \d)) ?", " / "),
    (r"(?<![\d.])\.(?=\d)", "0."),
    (r"(?<=\d)(?: [A-Za-z]{2,}){1,3}(?= [-+*/=] )| \([A-Za-z][A-Za-z' ]+\)", ""),
)
_OPERAND = rf"\(*-?{_NUMBER}\)*"
_SUM = rf"{_OPERAND}(?: ?[-+*/] ?{_OPERAND})"
_LEFT = re.compile(rf"(?:^|[A-Za-z]{{2}}[,:.]? |: ?|\\[(\[] ?)\s*({_SUM}+) *$")
_RIGHT = re.compile(rf" *(?>({_SUM}*))(?=[.,;]?$|[.,;]? ?\\[)\]]|[.,;]? [A-Za-z]{{2}}|[.,;] | $)")
_FRACTION = re.compile(rf"(?<![\d.])(?>{_NUMBER}/{_NUMBER})(?!/)")
_CONTINENTAL = re.compile(r"\d(?:\.\d{3}|,\d\d?)(?!\d)")
_RESULT = re.compile(r"-?(?:\d+(?:[.,]\d+)*|\.\d+)")
_LABEL = re.compile(r"\d ([A-Za-z]{2,})\b")
# With one of these in sight, an equation may not mean what it says.
_DOUBTFUL = re.compile(
    r"\bmod|\\pmod|\bbase\b|binary|remainder|%|percent|\bcents\b|illion|thousand|dozen|\d ?[ap]\.?m\b|o'clock|"
    r"(?<!\\)\b(?:(?<!total )of|not|times|plus|minus|twice|half|than) \(?\d[^A-Za-z]*=",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"\b(?:wait|actually|oops|sorry|mistake|error|wrong|incorrect|correction|should (?:be|have)|I mean|re-?c\w+)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class WrongSum:
    """`start` and `end` bound the result as the text gives it, and `value` is the right one."""

    start: int
    end: int
    value: Fraction
    corrected: bool
    """Whether the text goes on to do the same sum rightly, or to take it back and give the right value."""

    @property
    def right(self) -> str:
        """The right result as a numeral, to four places at most."""
        whole, places = divmod(round(abs(self.value) * 10**4), 10**4)
        return f"{'-' * (self.value < 0)}{whole}.{places:04}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class _Equation:
    start: int
    end: int
    value: Fraction
    operands: list[str]
    holds: bool


def wrong_sums(text: str) -> list[WrongSum]:
    equations = list(_equations(text))
    return [
        WrongSum(equation.start, equation.end, equation.value, _is_corrected(equation, equations[index + 1 :], text))
        for index, equation in enumerate(equations)
        if not equation.holds
    ]


def has_slip(text: str) -> bool:
    return not all(equation.holds for equation in _equations(text))


def _is_corrected(wrong: _Equation, later: list[_Equation], text: str) -> bool:
    if any(other.holds and (other.operands, other.value) == (wrong.operands, wrong.value) for other in later):
        return True
    retraction = _RETRACTION.search(text, wrong.end)
    numerals = re.findall(rf"-?{_NUMBER}", _plain(text[retraction.end() :][:_LONGEST_LINE])) if retraction else []
    return any(_rounds_to(wrong.value, numeral) for numeral in numerals)


def _equations(text: str) -> Iterator[_Equation]:
    for match in re.finditer(r".+", text):
        if "=" not in match[0] or len(match[0]) > _LONGEST_LINE or _DOUBTFUL.search(match[0]):
            continue
        # Blanking keeps the positions of what follows.
        line = _CALCULATOR_NOTE.sub(lambda note: "\0" * len(note[0]), match[0].rstrip())
        sides = line.split("=")
        position = match.start()
        for (before, after), sum_ in zip(pairwise(sides), _sums(line), strict=True):
            position += len(before) + 1
            if sum_ and (result := _RESULT.search(after)):
                left, right = sum_
                holds = _agree(left, right) or _holds_read_otherwise(left, right, before, after)
                operands = sorted(re.findall(_NUMBER, left))
                yield _Equation(position + result.start(), position + result.end(), _value(left), operands, holds)


def _plain(line: str) -> str:
    return rewritten(line, _SPELLINGS)


def _sums(line: str) -> Iterator[tuple[str, str] | None]:
    """For each equals sign, the arithmetic on its two sides, if that is what they are."""
    for before, after in pairwise(_plain(line).split("=")):
        left = _LEFT.search(before)
        right = _RIGHT.match(after)
        yield (left[1], right[1]) if left and right and _is_computable(left[1]) and _is_computable(right[1]) else None


def _holds_read_otherwise(left: str, right: str, before: str, after: str) -> bool:
    """With each fraction as one number, with points that group thousands, or with a change of unit."""
    divided = _FRACTION.sub(r"(\g<0>)", left)
    if _is_computable(divided) and _agree(divided, right):
        return True
    equation = f"{before}={after}"
    if _CONTINENTAL.search(equation) and any(sum_ and _agree(*sum_) for sum_ in _sums(with_decimal_points(equation))):
        return True
    return _changes_unit(_value(left), _value(right), before, after)


def _changes_unit(value: Fraction, result: Fraction, before: str, after: str) -> bool:
    """As in "2 * 30 = 1 hour", where the result alone has the new unit, or "1 km + 500 meters = 1500"."""
    stated = _LABEL.findall(after)[:2] or ["dollar"] * ("$" in after and "$" not in before)
    operands = _LABEL.findall(before)[-3:]
    units = {unit for label in (*operands, *stated) if (unit := measure(label).unit) is not None}
    if len({unit.dimensionality for unit in units}) < len(units):
        return True
    return bool(stated) and result in in_everyday_units(value, stated[0])


def _agree(left: str, right: str) -> bool:
    """A result may be the start of the next sum, as in "3 + 4 = 7 * 2 = 14"."""
    value = _value(left)
    return value == _value(right) or _rounds_to(value, re.findall(rf"-?{_NUMBER}", right)[0])


def _rounds_to(value: Fraction, numeral: str) -> bool:
    """Up or down, as for a count of buses."""
    last_place = Fraction(1, 10 ** len(numeral.partition(".")[2]))
    return abs(value - Fraction(numeral)) < last_place


def _is_computable(arithmetic: str) -> bool:
    try:
        _value(arithmetic)
    except (SyntaxError, ValueError, ZeroDivisionError):  # unbalanced brackets, or a numeral such as 007
        return False
    return True


@lru_cache(maxsize=256)
def _value(arithmetic: str) -> Fraction:
    return _evaluated(ast.parse(arithmetic, mode="eval").body)


def _evaluated(node: ast.expr) -> Fraction:
    match node:
        case ast.BinOp(left, symbol, right):
            return _OPERATIONS[type(symbol)](_evaluated(left), _evaluated(right))
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluated(operand)
        case ast.Constant(int(whole)):
            return Fraction(whole)
    return Fraction(ast.unparse(node))
