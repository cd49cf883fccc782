"""What docs/declared.md says of a call, in plain Python. It reads the YAML entry, and uses nothing of opmux."""

import ast
import functools
import itertools
import operator
from types import SimpleNamespace
from typing import NamedTuple

UNKNOWN = type("Unknown", (), {"__repr__": lambda _: "unknown"})()
DTYPES = ("float32", "float64", "int32", "int64")
_WORDS = {"true": True, "false": False, **{name: name for name in DTYPES}}
_FUNCTIONS = {"min": min, "max": max, "cdiv": lambda a, b: -(-a // b)}
_SIGNS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Mod: operator.mod}
_SIGNS |= {ast.Div: operator.floordiv, ast.FloorDiv: operator.floordiv, ast.USub: operator.neg, ast.Not: operator.not_}
_SIGNS |= {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_SIGNS |= {ast.Eq: operator.eq, ast.NotEq: operator.ne}


class RefusedError(Exception):
    """Its argument is the part of the declaration that refuses."""


class Result(NamedTuple):
    dtype: str
    shape: list
    strides: list | None  # None if it is dense, in the order of `like`
    like: object


class Accepted(NamedTuple):
    instance: list  # UNKNOWN for a dtype that any instance may serve
    results: list
    fails_late: bool  # whether the kernel decides a size that is out of bounds


def dtype_name(dtype):
    return str(dtype).removeprefix("torch.")


def meaningful_strides(tensor):
    return [UNKNOWN if n == 1 or 0 in tensor.shape else s for n, s in zip(tensor.shape, tensor.stride(), strict=True)]


def keeps_order(tensor, other):
    """Whether no two dimensions lie in memory one way round in `tensor` and the other way in `other`."""
    if tensor.ndim != other.ndim:
        return True
    pairs = [pair for pair in zip(*map(meaningful_strides, (tensor, other)), strict=True) if UNKNOWN not in pair]
    return not any(0 < a < b and c > d > 0 for (a, c), (b, d) in itertools.permutations(pairs, 2))


def alternatives(lists):
    return lists if lists and isinstance(lists[0], list) else [lists]


def items_of(argument):
    return [each for each in (argument if isinstance(argument, list) else [argument]) if each is not None]


def visible(argument):
    """An argument as expressions see it."""
    if not hasattr(argument, "stride"):
        return dtype_name(argument) if hasattr(argument, "itemsize") else argument
    facts = {"ndim": argument.ndim, "numel": argument.numel(), "dtype": dtype_name(argument.dtype)}
    return SimpleNamespace(**facts, shape=list(argument.shape), stride=meaningful_strides(argument))


@functools.cache
def _parse(text):
    return ast.parse(str(text), mode="eval").body


def value_of(text, names):
    try:
        return _value(_parse(text), _WORDS | names)
    except (ArithmeticError, IndexError) as error:
        raise RefusedError("calculation") from error


def _value(node, names):
    """Python's own operations, with a third truth value."""
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return UNKNOWN if names.get(name) is None else names[name]
        case ast.Attribute(owner, field):
            return _apply(getattr, _value(owner, names), field)
        case ast.Subscript(items, index):
            return _apply(operator.getitem, _value(items, names), _value(index, names))
        case ast.Call(ast.Name(function), operands):
            return _apply(_FUNCTIONS.get(function, len), *(_value(each, names) for each in operands))
        case ast.UnaryOp(sign, operand):
            return _apply(_SIGNS[type(sign)], _value(operand, names))
        case ast.BinOp(left, sign, right):
            return _apply(_SIGNS[type(sign)], _value(left, names), _value(right, names))
        case ast.BoolOp(word, operands):
            return _decide(isinstance(word, ast.Or), (_value(each, names) for each in operands))
        case ast.IfExp(condition, yes, no):
            truth = _value(condition, names)
            return truth if truth is UNKNOWN else _value(yes if truth else no, names)
    return _comparison(node, names)


def _comparison(node, names):
    match node:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as word]):
            return (names[name] is None or name in names.get("fallen back", ())) == isinstance(word, ast.Is)
        case ast.Compare(left, [ast.In() | ast.NotIn() as word], [ast.Tuple(items)]):
            if (item := _value(left, names)) is UNKNOWN:
                return item
            found = _decide(True, (_apply(operator.eq, item, _value(each, names)) for each in items))
            return found if isinstance(word, ast.In) else _apply(operator.not_, found)
        case ast.Compare(left, signs, others):
            pairs = itertools.pairwise(_value(each, names) for each in (left, *others))
            return _decide(False, (_apply(_SIGNS[type(sign)], *pair) for sign, pair in zip(signs, pairs, strict=True)))
    raise AssertionError(ast.dump(node))


def _apply(function, *operands):
    if any(each is UNKNOWN for each in operands):
        return UNKNOWN
    value = function(*operands)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


def _decide(decisive, truths):
    outcome = not decisive
    for truth in truths:
        if truth is decisive:
            return truth
        outcome = UNKNOWN if truth is UNKNOWN else outcome
    return outcome


def _require(condition, part):
    if not condition:
        raise RefusedError(part)


def _is_linear(node, name):
    """Whether the name occurs once, and only under + - *."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            sides = [side for side in (left, right) if name in _names_in(side)]
            return len(sides) == 1 and _is_linear(sides[0], name)
    return isinstance(node, ast.Name)


def _names_in(node):
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - {*_WORDS, *_FUNCTIONS, "len"}


def _settle(equations, names, part):
    """Gives names their values, and returns the equations that must wait for more."""
    for position, (text, actual) in enumerate(equations):
        unknowns = _names_in(_parse(text)) - set(names)
        if not unknowns:
            _require(value_of(text, names) == actual, part)
        elif len(unknowns) == 1 and _is_linear(_parse(text), name := unknowns.pop()):
            at_0, at_1 = (value_of(text, names | {name: value}) for value in (0, 1))
            _require(at_0 is not UNKNOWN, part)
            if at_0 == at_1:
                _require(actual == at_0, part)
            else:
                names[name], rest = divmod(actual - at_0, at_1 - at_0)
                _require(rest == 0 and names[name] >= 0, part)
        else:
            continue
        return _settle(equations[:position] + equations[position + 1 :], names, part)
    return equations


def _split(declared, actual, part):
    """The pairs of a declared and an actual value, and what `...` stands for."""
    if "..." not in declared:
        _require(len(declared) == len(actual), part)
        return list(zip(declared, actual, strict=True)), None
    start = declared.index("...")
    end = len(actual) - (len(declared) - start - 1)
    _require(end >= start, part)
    pairs = zip(declared[:start] + declared[start + 1 :], actual[:start] + actual[end:], strict=True)
    return list(pairs), actual[start:end]


def _shape_equations(shape, tensor, names):
    equations, middle = _split(shape, list(tensor.shape), "shape")
    _require(middle is None or names.setdefault("...", middle) == middle, "shape")
    return equations


def _stride_equations(strides, tensor, names):
    pairs, _ = _split(strides, meaningful_strides(tensor), "strides")
    return [(text, actual) for text, actual in pairs if text != "_" and actual is not UNKNOWN]


def _first_that_fits(lists, equations_of, tensor, names, part):
    for declared in lists:
        trial = dict(names)
        try:
            if not _settle(equations_of(declared, tensor, trial), trial, part):
                return names.update(trial)
        except RefusedError as refusal:
            _require(str(refusal) == part, str(refusal))
    raise RefusedError(part)


def new_strides(declared, shape, names):
    """Each `_`, from last to first, lies outside all the dimensions that have a stride already."""
    if "..." in declared:
        start = declared.index("...")
        declared = declared[:start] + ["_"] * (len(shape) - len(declared) + 1) + declared[start + 1 :]
    _require(len(declared) == len(shape), "result")
    strides = {dim: value_of(text, names) for dim, text in enumerate(declared) if text != "_"}
    _require(all(each is not UNKNOWN and each >= 0 for each in strides.values()), "result")
    for dim in reversed(range(len(shape))):
        strides.setdefault(dim, max([1, *(stride * max(shape[other], 1) for other, stride in strides.items())]))
    return [strides[dim] for dim in range(len(shape))]


def sizes_of(shape, names):
    return [size for text in shape for size in (names["..."] if text == "..." else [value_of(text, names)])]


class _Call:
    def __init__(self, entry, written, arguments):
        self.entry = entry
        self.arguments = arguments
        self.names = {name: visible(value) for name, value in arguments.items()}
        order = sorted((name for name in arguments if name in entry["tensors"]), key=written.__contains__)
        self.tensors = [(self.fields_of(name), each) for name in order for each in items_of(arguments[name])]

    def fields_of(self, name):
        """An input that is copied has the order of a contiguous tensor."""
        fields = self.entry["tensors"][name]
        is_like_a_copy = self.entry["tensors"].get(fields.get("like"), {}).get("contiguous") == "copy"
        return {"contiguous": True} | fields if is_like_a_copy and "strides" not in fields else fields

    def check_dtypes(self):
        variables = self.entry.get("dtypes", {})
        for fields, tensor in self.tensors:
            if str(fields.get("dtype")) in variables:
                self.names.setdefault(fields["dtype"], dtype_name(tensor.dtype))
        for fields in self.entry["tensors"].values():
            argument, _, fallback = str(fields.get("dtype")).partition(" or ")
            if fallback and self.names[argument] is None:
                self.names |= {argument: value_of(fallback, self.names), "fallen back": [argument]}
        for name, listed in variables.items():
            _require(value_of(name, self.names) in (*listed, UNKNOWN), "dtype")
        for fields, tensor in self.tensors:
            _require(dtype_name(tensor.dtype) in self._allowed_dtypes(fields), "dtype")

    def _allowed_dtypes(self, fields):
        if "dtype" not in fields:
            return [self.names[fields["like"]].dtype] if "like" in fields else DTYPES
        declared = fields["dtype"]
        return declared if isinstance(declared, list) else [value_of(declared.partition(" or ")[0], self.names)]

    def check_shapes(self):
        shaped = [(alternatives(fields["shape"]), tensor) for fields, tensor in self.tensors if "shape" in fields]
        waiting = []
        for shapes, tensor in sorted(shaped, key=lambda each: len(each[0]) > 1):
            if len(shapes) == 1:
                waiting += _shape_equations(shapes[0], tensor, self.names)
            else:
                _first_that_fits(shapes, _shape_equations, tensor, self.names, "shape")
            waiting = _settle(waiting, self.names, "shape")
        _require(not waiting, "shape")

    def check_layouts(self, unseen):
        for fields, tensor in self.tensors:
            if "strides" in fields:
                _first_that_fits(alternatives(fields["strides"]), _stride_equations, tensor, self.names, "strides")
            if "like" in fields:
                other = self.arguments[fields["like"]]
                _require("shape" in fields or tensor.shape == other.shape, "like")
                _require({"strides", "contiguous"} & set(fields) or keeps_order(tensor, other), "like")
            if fields.get("contiguous") is True:
                _require(tensor.is_contiguous() or "contiguous" in unseen, "contiguous")
            if fields.get("contiguous") != "copy" and tensor.numel() > 0:
                _require(tensor.data_ptr() % fields.get("align", 1) == 0 or "align" in unseen, "align")

    def instance(self):
        instance = [value_of(name, self.names) for name in self.entry.get("dtypes", {})]
        for name, values in self.entry.get("constants", {}).items():
            if isinstance(values, str):
                value = self.names[name] = value_of(values, self.names) is True
            elif (value := value_of(name, self.names)) not in values:
                _require("other" in values, "constant")
                value = "other"
            instance.append(value)
        return instance

    def check_requirements(self):
        for each in self.entry.get("require", []):
            _require(value_of(each["that"] if isinstance(each, dict) else each, self.names) is not False, "require")

    def result(self, fields):
        like = self.arguments.get(fields.get("like"))
        [dtype] = self._allowed_dtypes(fields)
        _require("shape" not in fields or "..." not in fields["shape"] or "..." in self.names, "result")
        shape = sizes_of(fields["shape"], self.names) if "shape" in fields else list(like.shape)
        _require(dtype is not UNKNOWN and all(size is not UNKNOWN and size >= 0 for size in shape), "result")
        if like is not None and not {"strides", "contiguous"} & set(fields):
            return Result(dtype, shape, None, like)
        return Result(dtype, shape, new_strides(fields.get("strides", ["..."]), shape, self.names), None)


def may_lack_an_instance(entry, written, arguments):
    """Whether the call leaves some dtypes open, and no choice of them would meet the requirements."""
    verdict = outcome(entry, written, arguments)
    if not isinstance(verdict, Accepted) or UNKNOWN not in verdict.instance:
        return False
    lists = zip(entry["dtypes"].values(), verdict.instance, strict=False)
    choices = itertools.product(*(listed if value is UNKNOWN else [value] for listed, value in lists))
    assumptions = (dict(zip(entry["dtypes"], each, strict=True)) for each in choices)
    return not any(isinstance(outcome(entry, written, arguments, assumed=each), Accepted) for each in assumptions)


def outcome(entry, written, arguments, unseen=(), assumed=None):
    """Accepted, or the part that refuses. The kernel takes the argument `count` for each data-dependent size.

    `unseen` may have `align` and `contiguous`, which a call without memory does not check.
    """
    call = _Call(entry, written, arguments)
    try:
        call.check_dtypes()
        call.check_shapes()
        call.check_layouts(unseen)
        instance = call.instance()
        call.names |= assumed or {}
        call.check_requirements()
        fails_late = False
        for name, bound in entry.get("data_dependent", {}).items():
            limit = arguments["count"] if bound is None else value_of(bound, call.names)
            _require(limit is not UNKNOWN and limit >= 0, "result")
            fails_late |= arguments["count"] > limit
            call.names[name] = arguments["count"]
        results = [call.result(call.fields_of(name)) for name in entry["tensors"] if name not in arguments]
    except RefusedError as refusal:
        return str(refusal)
    return Accepted(instance, results, fails_late)
