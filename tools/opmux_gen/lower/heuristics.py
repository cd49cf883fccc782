"""The C++ for a heuristics file's values, conditions and names."""

from __future__ import annotations

from ..model.condition import Arithmetic, Comparison, Constant, Expression, Logic, Name, Negative, Not
from ..model.heuristics import CppName, ParamValue
from .literals import number_literal, string_view_literal

_LOGIC = {"and": " && ", "or": " || "}


def param_literal(value: ParamValue) -> str:
    return string_view_literal(value) if isinstance(value, str) else number_literal(value)


def class_function(cpp_class: CppName) -> str:
    """In `<library>::kernels`. It gives the class's handle, and OPMUX_INSTANTIATE defines it."""
    return f"class_of_{cpp_class.name}"


def condition_code(expression: Expression) -> str:
    """A bool. It uses `inputs` and opmux::detail::Number."""
    match expression:
        case Logic(operator, operands):
            parts = (f"({condition_code(o)})" if isinstance(o, Logic) else condition_code(o) for o in operands)
            return _LOGIC[operator].join(parts)
        case Not(operand):
            return f"!({condition_code(operand)})"
        case Comparison(operator, left, right):
            return f"{_number(left)} {operator} {_number(right)}"
    return f"static_cast<bool>({_number(expression)})"


def _number(expression: Expression) -> str:
    match expression:
        case Constant(value):
            return f"Number({number_literal(value)})"
        case Name(name):
            return f'Number(inputs, "{name}")'
        case Negative(operand):
            return f"(-{_number(operand)})"
        case Arithmetic("//", left, right):
            return f"{_number(left)}.floor_divide({_number(right)})"
        case Arithmetic(operator, left, right):
            return f"({_number(left)} {operator} {_number(right)})"
    raise AssertionError("the parser lets no condition stand for a number")
