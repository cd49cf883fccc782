"""Random declarations, and calls that nearly fit them."""

import random
import re
from contextlib import suppress
from dataclasses import dataclass

import torch

from .declared_model import DTYPES, UNKNOWN, RefusedError, alternatives, new_strides, sizes_of, value_of, visible

MODES = ("auto", "fp8_e4m3", "v1.5")
SIZES = (0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 6)
# Each scalar argument's type and values.
SCALARS = {
    "n": ("int", (-1, 0, 1, 2, 2, 3, 4)),
    "m": ("SymInt", (0, 1, 2, 3, 4)),
    "k": ("int?", (None, None, 0, 1, 2, 3)),
    "flag": ("bool", (False, True)),
    "maybe": ("bool?", (None, False, True)),
    "p": ("float", (-1.5, 0.0, 0.5, 2.0)),
    "mode": ("str", (*MODES, *MODES, "unheard")),
    "size": ("SymInt[]", ([], [2], [1, 3], [2, 0, 4])),
    "kind": ("ScalarType?", (None, None, None, torch.float32, torch.float64, torch.int64)),
}
READ_TYPES = ("Tensor", "Tensor", "Tensor?", "Tensor?", "Tensor[]", "Tensor?[]")
WRITTEN_TYPES = ("Tensor!", "Tensor!", "Tensor!?", "Tensor![]")


@dataclass
class Operator:
    name: str
    types: dict  # of the arguments, in the schema's order
    entry: dict  # its `tensors` come in an order in which a call can make them
    results: list

    @property
    def written(self):
        return [name for name, kind in self.types.items() if "!" in kind]

    @property
    def is_structured(self):
        return "structured" in self.entry

    @property
    def has_in_place_form(self):
        return self.is_structured and len(self.results) == 1 and "data_dependent" not in self.entry

    def entries(self):
        def listed(types):
            return ", ".join(f"{kind} {name}" for name, kind in types.items())

        inputs = listed(self.types)
        returned = listed(dict.fromkeys(self.results, "Tensor"))
        entry = self.entry | {"dispatch": {"CPU": self.name + "_cpu"}}
        if not self.is_structured:
            return [{"func": f"{self.name}({inputs}) -> ({returned})"} | entry]
        outs = {name: f"Tensor({mark}!)" for name, mark in zip(self.results, "ab", strict=False)}
        forms = [f"({inputs}) -> ({', '.join(['Tensor'] * len(outs))})"]
        if self.has_in_place_form:
            forms.append(f"_({listed(self.types | {'self': 'Tensor(a!)'})}) -> Tensor(a!)")
        return [
            {"func": f"{self.name}.out({inputs}, *, {listed(outs)}) -> ({', '.join(outs.values())})"} | entry,
            *({"func": self.name + form, "structured_delegate": f"{self.name}.out"} for form in forms),
        ]


class _Random(random.Random):
    def one_in(self, count):
        return self.randrange(count) == 0

    def pick(self, *options):
        return self.choice(options)

    def some(self, options, least, most):
        return self.sample(list(options), self.randint(least, min(most, len(options))))


class _Expressions:
    """Well-typed expressions on what has been declared so far."""

    def __init__(self, draw, types):
        self.draw = draw
        self.dimensions = []  # those that every call gives
        self.loose = []  # integers for conditions only
        self.tensors = []
        self.copied = []
        self.dtypes = [name for name in types if name == "kind"]
        self.flags = [name for name in types if name in ("flag", "maybe")]
        self.types = types

    def size(self, depth):
        return self._integer(depth, is_size=True)

    def _integer(self, depth, is_size):
        draw = self.draw
        if depth == 0 or draw.one_in(4):
            return self._atom(is_size)
        a, b, c = (self._integer(depth - 1, is_size) for _ in range(3))
        b = "5" if b == "0" else b  # a literal division by zero is an error in the YAML
        match draw.randrange(8):
            case 0:
                return draw.pick(f"min({a}, {b})", f"max({a}, {b})", f"max({a}, {b}, {c})", f"cdiv({a}, {b})")
            case 1:
                return f"({a} if {self.condition(depth - 1, is_size)} else {b})"
            case 2 if not is_size:
                return draw.pick(f"-{a}", f"({a} * 4611686018427387904)", f"({a} + 9223372036854775805)")
        return draw.pick("{} {} {}", "({} {} {})").format(a, draw.pick("+", "+", "-", "*", "/", "//", "%"), b)

    def _atom(self, is_size):
        draw = self.draw
        atoms = [str(draw.randint(0, 4)), *self.dimensions, *(name for name in "nm" if name in self.types)]
        atoms += [f"len({name})" for name, kind in self.types.items() if kind.endswith("]")]
        atoms += [f"size[{draw.pick(0, -1, 1)}]"] * ("size" in self.types)
        if "k" in self.types:
            atoms.append("(k if k is not None else 1)" if is_size else "k")
        if self.tensors:
            name = draw.choice(self.tensors)
            strides = () if is_size or name in self.copied else ("stride[0]", "stride[-1]")
            atoms += [
                f"{name}.{each}" for each in draw.some(("ndim", "numel", "shape[0]", "shape[-1]", *strides), 2, 2)
            ]
        return draw.choice(atoms if is_size else atoms + self.loose)

    def condition(self, depth, is_size=False):
        draw = self.draw
        if depth == 0 or draw.one_in(3):
            return self._comparison(depth, is_size)
        a, b, c = (self.condition(depth - 1, is_size) for _ in range(3))
        same = [f"({a}) {draw.pick('==', '!=')} {draw.pick(f'({b})', *self.flags)}"]
        return draw.pick(f"{a} and {b}", f"{a} or {b}", f"({a} or {b})", f"not ({a})", f"({a} if {b} else {c})", *same)

    def _comparison(self, depth, is_size):
        draw = self.draw
        a, b, c = (self._integer(min(depth, 1), is_size) for _ in range(3))
        sign, within = draw.pick("<", "<=", ">", ">=", "==", "!="), draw.pick("in", "not in")
        options = [f"{a} {sign} {b}", f"{a} % 2 == 0", f"{a} <= {b} {sign} {c}", f"{a} {within} ({b}, {c}, 2)"]
        options += [draw.pick(name, f"not {name}", f"{name} == true") for name in self.flags]
        optionals = [name for name, kind in self.types.items() if kind.endswith("?")]
        options += [f"{name} {draw.pick('is', 'is not')} None" for name in draw.some(optionals, 0, 2)]
        if "mode" in self.types:
            options.append(draw.pick(f'mode != "{draw.choice(MODES)}"', f"mode {within} ('auto', 'unheard')"))
        if "p" in self.types and not is_size:
            options.append(draw.pick(f"0 <= p < {a}", f"p * ({a}) {sign} 1.5", f"{a} - p {sign} {b}"))
            options.append(draw.pick(f"min(p, {a}) {sign} {b}", f"(p if {a} > 1 else {b}) {sign} {c}"))
        if dtypes := self.dtypes + [f"{name}.dtype" for name in self.tensors[-1:]]:
            one, other = draw.choice(dtypes), draw.choice([*dtypes, *DTYPES])
            options += [f"{one} {draw.pick('==', '!=')} {other}", f"{one} {within} (float32, {other})"]
        return draw.choice(options)


class _Drawing:
    def __init__(self, draw):
        self.draw = draw
        self.entry = {"structured": True} if draw.one_in(3) else {}
        kinds = READ_TYPES if self.entry else READ_TYPES + WRITTEN_TYPES
        self.tensor_types = {"self": "Tensor"} | {name: draw.choice(kinds) for name in "xyz"[: draw.randint(0, 3)]}
        self.types = self.tensor_types | {name: SCALARS[name][0] for name in draw.some(SCALARS, 0, 5)}
        self.expressions = _Expressions(draw, dict(self.types))
        self.unused = {"size": list("ABCDEFGHIJ"), "stride": list("RSVW")}
        self.tensors = {}
        self.dtypes = {}
        self.sure_dtypes = []
        self.stride_names = []
        self.has_batch = False
        self.fallback = None

    def operator(self, name):
        draw = self.draw
        for each, kind in self.tensor_types.items():
            self.tensors[each] = self._argument(kind)
            self.expressions.tensors += [each] * (not kind.endswith("]"))
            self.expressions.copied += [each] * (self.tensors[each].get("contiguous") == "copy")
        is_writing = any("!" in kind for kind in self.tensor_types.values())
        results = ["first", "second"][: draw.pick(0, 0, 1) if is_writing else draw.pick(1, 1, 2)]
        if results and draw.one_in(5):
            is_unbounded = not self.entry and draw.one_in(3)
            self.entry["data_dependent"] = {"K": None if is_unbounded else self.expressions.size(1)}
            self.types["count"] = "int"
        self.tensors |= {each: self._result(each == "first") for each in results}
        if self.fallback and draw.one_in(2):
            self.dtypes["kind"] = ["float32", "float64", "int32"]
        fields = {"dtypes": self.dtypes, "constants": self._constants(), "require": self._requirements()}
        entry = self.entry | {"tensors": self.tensors} | {key: value for key, value in fields.items() if value}
        others = list(self.types.items())[1:]
        return Operator(name, dict([("self", "Tensor"), *draw.sample(others, len(others))]), entry, results)

    def _argument(self, kind):
        draw = self.draw
        is_sure = kind in ("Tensor", "Tensor!")
        fields = {}
        if self.tensors and draw.one_in(6):
            fields["like"] = "self"
        elif not draw.one_in(8):
            fields["shape"] = self._shapes(is_sure)
        if not draw.one_in(3):
            fields["dtype"] = self._argument_dtype(is_sure)
        if draw.one_in(3):
            fields["strides"] = self._strides(fields.get("shape"))
        elif draw.one_in(2):
            fields["contiguous"] = True if "!" in kind else draw.pick(True, "copy", "copy")
        if draw.one_in(6):
            fields["align"] = 16
        return fields

    def _argument_dtype(self, is_sure):
        draw = self.draw
        if draw.one_in(3):
            return draw.pick(draw.choice(DTYPES), draw.some(DTYPES, 2, 3), *self._dtype_with_fallback())
        name = draw.pick("T", "T", "U")
        if name not in self.dtypes:
            self.dtypes[name] = draw.some(DTYPES[:3], 1, 3 if name == "T" else 2)
            self.expressions.dtypes.append(name)
        self.sure_dtypes += [name] * is_sure
        return name

    def _dtype_with_fallback(self):
        if "kind" not in self.types:
            return []
        self.fallback = self.fallback or self.draw.pick("float64", *self.sure_dtypes)
        return [f"kind or {self.fallback}"] * 3

    def _shapes(self, is_sure):
        draw, known = self.draw, self.expressions.dimensions
        shape, new = [], []
        for _ in range(draw.pick(0, 1, 1, 2, 2, 2, 3)):
            if self.unused["size"] and (not known or draw.one_in(3)):
                new.append(name := self.unused["size"].pop(0))
                forms = (f"2*{name}", f"{name} + 1", f"{name} - 1", f"{draw.choice(known or ['3'])} * {name}")
                shape.append(draw.choice(forms) if draw.one_in(3) else name)
            else:
                shape.append(self.expressions.size(1) if draw.one_in(3) else draw.choice(known or ["2"]))
        if draw.one_in(4):
            shape.insert(draw.randint(0, len(shape)), "...")
            self.has_batch |= is_sure
        (known if is_sure else self.expressions.loose).extend(new)
        if not draw.one_in(3):
            return shape
        others = [[*shape, 1], shape[::-1], [draw.choice(known or ["2"]), *shape], [*new, *["..."] * ("..." in shape)]]
        shapes = [shape, *(each for each in draw.some(others, 1, 2) if each != shape)]
        return draw.sample(shapes, len(shapes))

    def _strides(self, shapes):
        draw = self.draw
        [shape, *others] = alternatives(["...", "_"] if shapes is None else shapes)
        rank = len(shape) - ("..." in shape)
        outer = draw.pick("_", "8", *(f"4 * max({each}, 2)" for each in self.expressions.dimensions[:1]))
        if rank > 1 and self.unused["stride"] and not draw.one_in(3):
            if not self.stride_names or draw.one_in(2):
                self.stride_names.append(self.unused["stride"].pop(0))
                self.expressions.loose += self.stride_names[-1:] * 2
            outer = draw.pick("{}", "{}", "2*{}").format(self.stride_names[-1])
        rest = ["..."] if others or "..." in shape or draw.one_in(3) else ["_"] * (rank - 2)
        inner = [outer, 1][2 - min(rank, 2) :]
        forms = [[*rest, *inner], [*inner[::-1], *rest]]
        return forms if rank and draw.one_in(3) else draw.choice(forms)

    def _result(self, is_first):
        draw = self.draw
        is_data_dependent = "data_dependent" in self.entry and (is_first or draw.one_in(2))
        sources = [name for name, kind in self.tensor_types.items() if kind in ("Tensor", "Tensor!")]
        fields = {"like": draw.choice(sources)} if not is_data_dependent and draw.one_in(2) else {}
        if not fields or draw.one_in(2):
            fields["dtype"] = draw.pick(draw.choice(DTYPES), *self.sure_dtypes, *self._dtype_with_fallback())
        if "like" in fields:
            [shape, *others] = alternatives(self.tensors[fields["like"]].get("shape", []))
            if shape and not others and draw.one_in(3):
                fields["shape"] = [each if each == "..." else draw.pick(each, f"{each} + 1") for each in shape]
            return fields | ({"contiguous": True} if draw.one_in(6) else {})
        shape = [self.expressions.size(draw.pick(0, 0, 1, 2)) for _ in range(draw.pick(0, 1, 2, 2))]
        for extra in ["K"] * is_data_dependent + ["..."] * (self.has_batch and draw.one_in(2)):
            shape.insert(draw.randint(0, len(shape)), extra)
        fields["shape"] = shape
        if shape and not is_data_dependent and draw.one_in(3):
            rank = len(shape) - ("..." in shape)
            padded = ["...", f"cdiv(max({shape[-1]}, 1), 4) * 4", 1] if rank > 1 and shape[-1] != "..." else ["..."]
            fields["strides"] = draw.pick(padded, [1, "..."][rank == 0 :], ["...", 2][: 1 + rank])
        return fields

    def _constants(self):
        draw, constants = self.draw, {}
        names = [*self.expressions.dimensions[:2], *({"n", "m", "flag", "mode"} & set(self.types)), "FIRST", "SECOND"]
        for name in draw.some(sorted(names), 0, 3):
            if name in ("FIRST", "SECOND"):
                constants[name] = self.expressions.condition(1)
                self.expressions.flags.append(name)
            elif name == "flag":
                constants[name] = draw.pick([False, True], [True, False], [True])
            else:
                listed = draw.some(MODES if name == "mode" else range(-(name == "n"), 5), 2, 3)
                constants[name] = listed if draw.one_in(3) else [*listed[1:], "other"]
        return constants

    def _requirements(self):
        conditions = [self.expressions.condition(self.draw.randint(0, 2)) for _ in range(self.draw.pick(0, 1, 1, 2, 3))]
        return [{"that": each, "else": "not so"} if self.draw.one_in(4) else each for each in conditions]


class _PlainDrawing(_Drawing):
    """Mostly declarations that the generator turns into an inline condition, which few of the others are."""

    def __init__(self, draw):
        super().__init__(draw)
        self.tensor_types = {name: re.sub(r"\??\[\]", "", kind) for name, kind in self.tensor_types.items()}
        self.types = self.tensor_types | {name: SCALARS[name][0] for name in draw.some(["n"], 0, 1)}
        self.expressions = _Expressions(draw, dict(self.types))

    def _size(self):
        return self.draw.choice([*self.expressions.dimensions * 3, "2", *({"n"} & set(self.types))])

    def _shapes(self, is_sure):
        draw, shape = self.draw, []
        for _ in range(draw.pick(0, 1, 1, 2, 2, 3)):
            is_new = self.unused["size"] and (not self.expressions.dimensions or draw.one_in(3))
            size = self.unused["size"].pop(0) if is_new else self._size()
            self.expressions.dimensions += [size] * bool(is_new and is_sure)
            shape.append(f"2*{size}" if size.isalpha() and draw.one_in(5) else size)
        if draw.one_in(3):
            shape.insert(draw.randint(0, len(shape)), "...")
            self.has_batch |= is_sure
        return shape

    def _strides(self, shapes):
        return ["..."] if shapes == [] else self.draw.pick(["...", 1], ["...", 1], [2, "..."])

    def _result(self, is_first):
        draw = self.draw
        if "data_dependent" in self.entry or draw.one_in(3):
            return super()._result(is_first)
        shape = [self._size() for _ in range(draw.pick(0, 1, 2, 2))]
        if self.has_batch and draw.one_in(2):
            shape.insert(draw.randint(0, len(shape)), "...")
        strides = {"strides": ["...", 1]} if shape and draw.one_in(4) else {}
        return {"dtype": draw.pick(draw.choice(DTYPES), *self.sure_dtypes), "shape": shape} | strides

    def _constants(self):
        return {}

    def _requirements(self):
        return []


def draw_operator(name, seed, is_plain=False):
    return (_PlainDrawing if is_plain else _Drawing)(_Random(seed)).operator(name)


def tensor_of(shape, strides, dtype, offset=0):
    length = 1 + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))
    memory = torch.arange(2, 2 + offset + length, dtype=getattr(torch, dtype))
    return memory.as_strided(shape, strides, offset)


def any_strides(draw, shape, order=None):
    """In any order and with gaps, and anything where a dimension has one element."""
    strides, step = [0] * len(shape), draw.choice((1, 1, 1, 2))
    for dim in order or draw.sample(range(len(shape)), len(shape)):
        strides[dim] = step if shape[dim] != 1 else draw.choice((step, 1, 7))
        step *= max(shape[dim], 1) + draw.choice((0, 0, 0, 1))
    return strides


def may_overlap_itself(tensor):
    reach = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride < reach:
            return tensor.numel() > 0
        reach += stride * max(size - 1, 0)
    return False


class _Calling:
    """Makes each tensor as it is declared, except for a rare mistake."""

    def __init__(self, op, seed, sizes_seed):
        self.op = op
        draw = self.draw = _Random(seed)
        sizes = _Random(sizes_seed)
        self.arguments = {name: draw.choice(SCALARS[name][1]) for name in op.types if name in SCALARS}
        self.arguments |= {"count": draw.pick(0, 1, 1, 2, 3)} if "count" in op.types else {}
        self.names = {name: sizes.choice(SIZES) for name in "ABCDEFGHIJ"}
        self.names |= {name: draw.pick(6, 7, 12) for name in "RSVW"}
        self.names |= {name: draw.choice(listed) for name, listed in op.entry.get("dtypes", {}).items()}
        self.names |= {name: visible(value) for name, value in self.arguments.items()}
        self.names["..."] = [sizes.choice(SIZES[:-1]) for _ in range(draw.pick(0, 1, 1, 2))]
        # Expressions may ask for these before the tensors are made.
        self.lengths = {name: draw.pick(0, 1, 1, 2) for name in op.entry["tensors"]}
        for name, kind in op.types.items():
            if "Tensor" in kind:
                is_absent = kind.endswith("?") and draw.one_in(3)
                self.names[name] = None if is_absent else [None] * self.lengths[name]

    def call(self):
        for name, fields in self.op.entry["tensors"].items():
            kind = self.op.types.get(name, "")
            if kind.endswith("]"):
                given = [not ("?" in kind and self.draw.one_in(3)) for _ in range(self.lengths[name])]
                self.arguments[name] = [self._tensor(fields, kind) if each else None for each in given]
            elif kind:
                self.arguments[name] = None if self.names[name] is None else self._tensor(fields, kind)
                self.names[name] = visible(self.arguments[name])
        return {name: self.arguments[name] for name in self.op.types}

    def _tensor(self, fields, kind):
        like = self.arguments.get(fields.get("like"))
        shape, dtype = self._shape(fields, like), self._dtype(fields)
        tensor = tensor_of(shape, self._strides(fields, shape, like), dtype, self.draw.pick(0, 0, 0, 0, 1, 4))
        if "!" in kind and may_overlap_itself(tensor):
            return tensor.contiguous()
        return tensor

    def _dtype(self, fields):
        declared = fields.get("dtype", f"{fields['like']}.dtype" if "like" in fields else list(DTYPES))
        if self.draw.one_in(25):
            return self.draw.choice(DTYPES)
        if isinstance(declared, list):
            return self.draw.choice(declared)
        return next(each for text in declared.split(" or ") if (each := value_of(text, self.names)) is not UNKNOWN)

    def _shape(self, fields, like):
        draw = self.draw
        shape = [*self.names["..."], 3] if like is None else list(like.shape)
        if "shape" in fields:
            with suppress(RefusedError):
                shape = sizes_of(draw.choice(alternatives(fields["shape"])), self.names)
        shape = [size if size is not UNKNOWN and 0 <= size <= 24 else 1 for size in shape]
        if draw.one_in(15):
            at = draw.randint(0, len(shape))
            shape[at : at + draw.pick(0, 1, 1)] = draw.pick([], [0], [1], [1], [5])
        return shape

    def _strides(self, fields, shape, like):
        draw = self.draw
        if draw.one_in(12):
            return [0 if draw.one_in(4) else stride for stride in any_strides(draw, shape)]
        if "strides" in fields:
            with suppress(RefusedError):
                return new_strides(draw.choice(alternatives(fields["strides"])), shape, self.names)
        if like is not None and like.ndim == len(shape) and "contiguous" not in fields:
            return any_strides(draw, shape, sorted(range(len(shape)), key=like.stride))
        is_contiguous = fields.get("contiguous") is True or draw.one_in(3)
        return new_strides(["..."], shape, {}) if is_contiguous else any_strides(draw, shape)


def draw_call(op, seed, sizes_seed=0):
    """The arguments by name. Calls with one `seed` mostly differ only in their sizes."""
    return _Calling(op, seed, f"{seed} {sizes_seed}").call()
