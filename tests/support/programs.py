"""Random programs that mix torch's operators with ours, each with a twin that is written with torch's alone.

A program grows a step at a time. A step and its operands are drawn blindly, and kept if the twin then runs and the step
obeys the documented rules. Nothing of opmux runs here, so a fault in it cannot steer the choice.

A step is a template of source code, with these fields:

    a, b, c      tensors that it reads              k   a Scalar: an int, a float or a size
    w, z         tensors that it updates            f   a float
    out, out2    tensors that it overwrites         n   a SymInt
    r, s         tensors that it defines            demo, lab, ...   the module, or its namespace in torch.ops
"""

import functools
import random
import re
from dataclasses import dataclass, replace

import torch

READ, UPDATED, OVERWRITTEN, DEFINED = ("a", "b", "c"), ("w", "z"), ("out", "out2"), ("r", "s")
WRITTEN = UPDATED + OVERWRITTEN
NAMESPACES = ("declared", "demo", "lab", "llm", "spellings", "stdops")
SIZE = "x.shape[0]"
NUMBERS = {
    "k": ("2", "-1", "0.5", "-2.0", SIZE, f"({SIZE} / 2)"),
    "f": ("2.0", "-1.0", "0.5", "3"),
    "n": ("2", SIZE, f"({SIZE} - 3)"),
}

INPUTS = ("x", "y", "u", "v", "p", "q")
SIZES = (7, 10, 13)
PRELUDE = """\
import torch

untraced = torch.compiler.disable(lambda function, *args: function(*args))

def inputs(size, gradients):
    generator = torch.Generator().manual_seed(size)
    shapes = (size, 4), (4, size), (size,), (size,), (4, 4), (4, 4)
    x, y, u, v, p, q = (torch.randint(-3, 4, shape, generator=generator).float() for shape in shapes)
    y, p = y.t().clone(), torch.cat([p, p])[4:].detach()  # other strides, and an offset in the storage
    return x, y.requires_grad_(gradients), u, v.requires_grad_(gradients), p, q.requires_grad_(gradients)
"""


@dataclass(frozen=True)
class Step:
    ours: str
    twin: str
    needs: str = "True"
    """What the operands must satisfy, where the twin would accept more than our operator does."""
    may_be: tuple[str, ...] = ()
    """The operands that may be the very tensor that is written. That tensor must overlap no other operand."""
    differentiable: bool = False

    @property
    def fields(self):
        return list(dict.fromkeys(re.findall(r"{(\w+)}", self.ours)))

    @property
    def breaks_graph(self):
        return "untraced" in self.twin


def forms(name, arguments, formula, needs="True", *, has="functional in_place out", pointwise=False, gradient=False):
    """The steps for the forms of one operator, given the formula of its result."""
    namespace, base = name.split(".")
    call = f"{{r}} = {{{namespace}}}.{base}"
    may_be = READ if pointwise else ("a",) if "in_place" in has else ()
    fits = f"{needs} and ({formula}).shape == "
    in_place = (f"{call}_({arguments})", f"{{r}} = {{a}}.copy_({formula})", fits + "{a}.shape")
    out = (f"{call}({arguments}, out={{out}})", f"{{r}} = torch.add({formula}, 0, out={{out}})", fits + "{out}.shape")
    steps = {
        "functional": Step(f"{call}({arguments})", f"{{r}} = {formula}", needs, differentiable=gradient),
        "in_place": Step(*(text.replace("{a}", "{w}") for text in in_place), READ if pointwise else ()),
        "out": Step(*out, may_be),
    }
    return [steps[form] for form in has.split()]


def plain(line):
    """A step of torch's own, which is its own twin."""
    return Step(line, line, differentiable=True)


VECTORS = "{a}.dim() == 1 and {a}.shape == {b}.shape"
TALLIED = "{a}.dim() == 1 and {w}.dim() == 0"
NO_IN_PLACE = "functional out"

# fmt: off
OUR_STEPS = [
    # Structured operators.
    *forms("stdops.add", "{a}, {b}, alpha={k}", "{a} + {k} * {b}", pointwise=True, gradient=True),
    *forms("stdops.add", "{a}, {k}", "{a} + {k}", pointwise=True),
    *forms("demo.add", "{a}, {b}", "{a} + {b}", VECTORS, pointwise=True),
    *forms("lab.axpy", "{a}, {b}", "{a} + {b}", pointwise=True),
    *forms("lab.negate", "{a}", "-{a}"),
    *forms("declared.bump", "{a}", "{a} + 1"),
    *forms("lab.column_major", "{a}", "{a}.clone()", "{a}.dim() == 2", has=NO_IN_PLACE),
    *forms("stdops.mm", "{a}, {b}", "{a}.mm({b})", has=NO_IN_PLACE, gradient=True),
    *forms("stdops.mm", "{a}.half(), {b}.half(), torch.float32", "{a}.mm({b})", has="functional"),
    *forms("stdops.bmm", "{a}.expand(2, -1, -1), {b}.expand(2, -1, -1)", "{a}.mm({b}).repeat(2, 1, 1)",
           has="functional"),
    *forms("stdops.addmm", "{a}, {b}, {c}, beta={k}", "{k} * {a}.expand({b}.shape[0], {c}.shape[1]) + {b}.mm({c})"),
    # Unstructured operators, and the forms that are derived from them.
    *forms("demo.scale", "{a}, {f}", "{a} * {f}", has="functional", gradient=True),
    *forms("lab.thrice", "{a}", "{a} * 3", has="in_place out"),
    *forms("lab.twice", "{a}", "{a} * 2", pointwise=True),
    *forms("lab.shift", "{a}, {f}", "{a} + {f}"),
    *forms("declared.cast", "{a}.contiguous(), torch.float32", "{a}.clone()", has=NO_IN_PLACE),
    # Its kernel returns the argument, although the schema promises a new tensor.
    *forms("lab.same", "{a}.contiguous()", "{a}.clone()", has="functional"),
    # Several results.
    Step("{r}, {s} = {lab}.bounds({a})", "{r}, {s} = {a}.amin(1), {a}.amax(1)", "{a}.dim() == 2"),
    Step("{r}, {s} = {lab}.bounds({a}, 0, low={out}, high={out2})",
         "{r}, {s} = {out}.copy_({a}.amin(0)), {out2}.copy_({a}.amax(0))",
         "{a}.dim() == 2 and {out}.shape == {out2}.shape == {a}.shape[1:]"),
    # Optionals and lists.
    *forms("declared.first", "[{a}, {b}]", "{a}.clone()", VECTORS, has="functional"),
    *forms("stdops.scaled_mm", "{a}, {b}, {a}[:, :1], {b}[:1], {c}", "({a} * {a}[:, :1]).mm({b} * {b}[:1]) + {c}",
           "{c}.shape == {b}.shape[1:]", has="functional"),
    Step("{lab}.shift_all_([{w}, {z}], {f})", "{w}.add_({f}); {z}.add_({f})"),
    Step("{r}, {s} = {lab}.shift_all([{a}, {b}])", "{r}, {s} = {a} + 1, {b} + 1"),
    Step("{lab}.shift_all([{a}, {b}], out=[{out}, {out2}])",
         "torch.add({a}, 1, out={out}); torch.add({b}, 1, out={out2})",
         "{out}.shape == {a}.shape and {out2}.shape == {b}.shape"),
    Step("{lab}.fill({out}, [{out2}], [{a}], {f})", "{out}.fill_({f}); {out2}.fill_({f})"),
    Step("{lab}.fill(None, [{out}], [])", "{out}.fill_(7)"),
    # Sizes as arguments.
    Step("{r} = {lab}.count([{a}], None, [{n}]).float()", "{r} = torch.ones({n}, {a}.numel())"),
    Step("{r} = {spellings}.sym({a}, {n}, [2, {n} + 1]).float()",
         "{r} = torch.cat([torch.arange({n}, {n} + 2), torch.full([1], -1)]).float()"),
    Step("{r}, {s} = {declared}.halves(torch.cat([{a}, {b}, {a}[:1]]).long(), {n}); "
         "{r}, {s} = {r}.float(), {s}.float()",
         "{r}, {s} = {a}.trunc().repeat({n}, 1), torch.cat([{b}, {a}[:1]]).trunc().repeat({n})", VECTORS),
    # Operators that write and return nothing. silu(32) rounds to 32, and a weight of 0 makes a norm exact.
    Step("{r} = {a}.new_empty({a}.shape); {llm}.silu_and_mul({r}, torch.cat([torch.full_like({a}, 32), {a}], -1))",
         "{r} = {a} * 32", "{a}.dim() > 0"),
    Step("{r}, {s} = {a}.clone(), {b}.clone(); {llm}.fused_add_rms_norm({r}, {s}, {a}.new_zeros({a}.shape))",
         "{r}, {s} = torch.zeros_like({a}), {a} + {b}", VECTORS),
    Step("{r} = {a}[1:].clone(); {declared}.placed({r}, {a}, {b})", "{r} = {a}[1:].clone()"),
    Step("{lab}.write({w}, {a})", "{w}.add_(0)"),
    Step("{lab}.write_shared({w}, {a})", "{w}.add_(0)", may_be=READ),
    Step("{r} = {a}.double(); {spellings}.turn({b}[:1].double(), {r}, None, 2, True); {r} = {r}.float()",
         "{r} = torch.cat([{b}[:1] * 2, {a}[1:]])", "{a}.dim() == {b}.dim() == 1"),
    # Operators that write and return. torch.ops leaves out the result of gate_out, so only the module is called.
    Step("{r} = {declared}.tally({a}, {w})", "{r} = {a}.clone(); {w}.add_({a}.sum())", TALLIED),
    Step("{r}, {s} = {declared}.tally_functional({a}, {b})", "{r}, {s} = {a}.clone(), {b} + {a}.sum()",
         "{a}.dim() == 1 and {b}.dim() == 0"),
    Step("{r} = spellings.gate_out({b}[:1].double(), {a}.double()).float()", "{r} = torch.cat([{b}[:1], {a}[1:]])",
         "{a}.dim() == {b}.dim() == 1"),
    # What torch cannot compile. The module's function breaks the graph, and the twin breaks it at the same place.
    Step("{r} = spellings.look({w}, 0); {r}.add_(5)", "{r} = untraced(torch.narrow, {w}, 0, 0, 1); {r}.add_(5)",
         "{w}.dim() == 1"),
    Step("{r}, {s} = spellings.pieces(p[1], 2)", "{r}, {s} = untraced(lambda row: (row[:1], row[2:3]), p[1])",
         "not p.requires_grad"),
    Step("{r}, _ = lab.accumulate({a}, {w})",
         "{r} = untraced(torch.clone, {w}); untraced(torch.Tensor.add_, {w}, {a})"),
]

TORCH_STEPS = [plain(line) for line in (
    "{r} = {a} + {b}", "{r} = {a} * {b}", "{r} = {a}.relu() - {k}", "{r} = {a}.sum(0)", "{r} = {a}.mm({b})",
    "{r} = torch.cat([{a}, {b}])", "{r} = {a}", "{w}.add_({a})", "{w}.mul_({f})", "{r} = {w}.sub_(1)", "{w}.copy_({a})",
    "{w}[torch.tensor([0])] = {f}", "{r} = {a}.index_put((torch.tensor([0]),), torch.tensor(2.0))",
)]

# How an operand is made from an earlier tensor. Each view is valid whatever the strides, which a twin need not share.
VIEWS = (
    "{}[1:]", "{}[:-1]", "{}[::2]", "{}[0]", "{}[..., -1]", "{}[..., :2]", "{}[..., 2:]", "{}.transpose(0, -1)",
    "{}.view(-1, 1)", "{}.unflatten(1, (2, 2))", "{}.expand(4, -1)",
)
# fmt: on
COPIES = ("{}.clone()", "{} * 1", "{}[1:].clone()")  # Inductor drops these
CONSTANTS = ("torch.ones_like({})", "torch.zeros_like({})")
EMPTY = "torch.empty_like({})"
# Only a vector can be viewed as a column whatever its strides.
RECIPE_NEEDS = {"{}.view(-1, 1)": "{}.dim() == 1"}

SITUATIONS = ("module", "torch.ops", "repeated step", "out is an input", "copy beside its source", "size as Scalar")
KINDS = {*OUR_STEPS, *TORCH_STEPS, *VIEWS, *COPIES, *CONSTANTS, EMPTY, *SITUATIONS}


@dataclass(frozen=True)
class Program:
    gradients: bool
    dynamic: bool
    ours: tuple[str, ...] = ()
    twin: tuple[str, ...] = ()
    tensors: tuple[str, ...] = INPUTS
    unread: frozenset[str] = frozenset()
    results: tuple[str, ...] = ()
    kinds: frozenset = frozenset()
    calls: tuple[tuple[Step, dict[str, str]], ...] = ()

    @property
    def sizes(self):
        return SIZES if self.dynamic else SIZES[:1]

    @property
    def breaks_graph(self):
        return any(step.breaks_graph for step, _ in self.calls)

    def source(self):
        def function(name, lines):
            body = "".join(f"    {line}\n" for line in (*lines, f"return [{', '.join(self.results)}]"))
            return f"\ndef {name}({', '.join(INPUTS)}):\n{body}"

        return PRELUDE + function("ours", self.ours) + function("twin", self.twin)

    def define(self, modules):
        """The functions of the source, by name. Each call makes new code objects, so Dynamo has cached nothing."""
        scope = dict(modules)
        exec(self.source(), scope)
        return scope

    def inputs(self, size):
        return _prelude()["inputs"](size, self.gradients)


@functools.cache
def _prelude():
    scope = {}
    exec(PRELUDE, scope)
    # torch.compiler.disable changes nothing in eager mode but the speed.
    return scope | {"untraced": lambda function, *args: function(*args)}


class _Draft:
    """One attempt to add a step to a program."""

    def __init__(self, program, step, rng, earlier=None):
        self.program, self.step, self.rng = program, step, rng
        self.setup, self.needs, self.kinds = [], [step.needs], {step}
        self.tensors, self.empty, self.values = list(program.tensors), set(), {}
        # What is written comes first, so that what is read can be made from it.
        for name in sorted(step.fields, key=lambda name: (name not in WRITTEN) + (name in DEFINED)):
            self.values[name] = earlier[name] if earlier and name not in DEFINED else self._draw(name)
        if earlier:
            self.kinds.add("repeated step")
        if SIZE in self.values.get("k", "") and step not in TORCH_STEPS:
            self.kinds.add("size as Scalar")
        if set(self._named(OVERWRITTEN)) & set(self._named(READ)):
            self.kinds.add("out is an input")

    def _named(self, fields):
        return [self.values[name] for name in fields if name in self.values]

    def _draw(self, name):
        if name in NUMBERS:
            return self.rng.choice(NUMBERS[name])
        if name in NAMESPACES:
            spelling = self.rng.choice(("module", "torch.ops"))
            self.kinds.add(spelling)
            return name if spelling == "module" else f"torch.ops.{name}"
        return self._new_name() if name in DEFINED else self._operand(name)

    def _new_name(self):
        self.tensors.append(f"t{len(self.tensors) - len(INPUTS)}")
        return self.tensors[-1]

    def _operand(self, name):
        written = [tensor for tensor in self._named(WRITTEN) if tensor not in self.empty]
        if name in READ and written and self.rng.random() < 0.2:
            source, recipes = self.rng.choice(written), self.rng.choice([None, COPIES])
            self.kinds |= {"copy beside its source"} if recipes is COPIES else set()
        else:
            # Recent tensors are favoured, so that the steps depend on each other.
            source = self.rng.choice(self.program.tensors + 3 * self.program.tensors[len(INPUTS) :][-4:])
            weights = 8, 8, 2, 1, 5 if name in OVERWRITTEN else 0
            [recipes] = self.rng.choices([None, VIEWS, COPIES, CONSTANTS, [EMPTY]], weights)
        if recipes is None:
            return source
        recipe, operand = self.rng.choice(recipes), self._new_name()
        self.setup.append(f"{operand} = {recipe.format(source)}")
        self.needs.append(RECIPE_NEEDS.get(recipe, "True").format(source))
        self.kinds.add(recipe)
        self.empty |= {operand} if recipe == EMPTY else set()
        return operand

    def is_valid(self, size):
        scope = _prelude() | dict(zip(INPUTS, self.program.inputs(size), strict=True))
        try:
            exec("\n".join((*self.program.twin, *self.setup)), scope)
            if not (all(eval(need.format(**self.values), scope) for need in self.needs) and self._obeys_rules(scope)):
                return False
            exec(self.step.twin.format(**self.values), scope)
            tensors = [scope[name] for name in self.tensors]
            gradients_of(tensors, [scope[name] for name in INPUTS])
        except (
            RuntimeError,
            IndexError,
            TypeError,
        ):  # torch refuses the shapes, or a write that autograd cannot follow
            return False
        return all(map(_is_exact, tensors))

    def _obeys_rules(self, scope):
        operands = {name: scope[self.values[name]] for name in READ + WRITTEN if name in self.values}
        if not self.step.differentiable and any(tensor.requires_grad for tensor in operands.values()):
            return False
        places = {name: _addresses(tensor) for name, tensor in operands.items()}
        return all(
            own.unique().numel() == own.numel()
            if name == written
            else (name in self.step.may_be and torch.equal(own, other)) or not torch.isin(own, other).any()
            for written, own in places.items()
            if written in WRITTEN
            for name, other in places.items()
        )

    def accepted(self):
        program, read = self.program, set(self._named(READ))
        return replace(
            program,
            ours=(*program.ours, *self.setup, self.step.ours.format(**self.values)),
            twin=(*program.twin, *self.setup, self.step.twin.format(**self.values)),
            tensors=tuple(self.tensors),
            unread=program.unread - read | set(self._named(WRITTEN + DEFINED)),
            kinds=program.kinds | self.kinds,
            calls=(*program.calls, (self.step, self.values)),
        )


def _addresses(tensor):
    storage = tensor.untyped_storage()
    memory = torch.arange(storage.data_ptr(), storage.data_ptr() + storage.nbytes(), tensor.element_size())
    return memory.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _is_exact(tensor):
    """Small multiples of a half. Their sums and products do not round, so no order of evaluation changes a result."""
    return 0 < tensor.numel() <= 1000 and bool(((tensor.abs() <= 256) & (tensor * 2 % 1 == 0)).all())


def gradients_of(results, inputs):
    """Each element of each result gets a weight of its own, so that a gradient in the wrong place shows."""
    leaves = [tensor for tensor in inputs if tensor.requires_grad and tensor.is_leaf]
    losses = [
        (result * ((torch.arange(result.numel()) + place) % 5 - 2).view(result.shape)).sum()
        for place, result in enumerate(results)
        if result.requires_grad
    ]
    if not (leaves and losses):
        return [torch.zeros_like(leaf) for leaf in leaves]
    return list(torch.autograd.grad(sum(losses), leaves, materialize_grads=True))


def _extended(program, step, rng, earlier=None):
    """The program with the step added, or unchanged if the step has no valid operands."""
    for _ in range(1 if earlier else 5000):
        draft = _Draft(program, step, rng, earlier)
        if all(map(draft.is_valid, SIZES)):
            return draft.accepted()
    return program


@functools.cache
def generate(seed, attempt=0):
    """A seed has a series of programs, for a caller that cannot use the first. No later one breaks the graph."""
    rng = random.Random(f"{seed} {attempt}")
    program = Program(gradients=seed % 4 == 3, dynamic=seed % 3 != 0)
    usual = [step for step in OUR_STEPS if (step.differentiable if program.gradients else not step.breaks_graph)]
    # The seeds take the steps in turn, so that a few dozen of them leave none out.
    in_turn = [steps[(2 * seed + place) % len(steps)] for steps in (OUR_STEPS, TORCH_STEPS) for place in range(2)]
    steps = rng.choices(usual, k=2) + [rng.choice(usual) if attempt and s.breaks_graph else s for s in in_turn]
    rng.shuffle(steps)
    for step in steps:
        program = _extended(program, step, rng)
        if program.calls and rng.random() < 0.1:
            repeated, values = rng.choice(program.calls)
            program = _extended(program, repeated, rng, values)
    # A tensor that is not returned is one whose memory Inductor may reuse.
    *made, last = program.tensors[len(INPUTS) :]
    results = [name for name in made if rng.random() < (0.8 if name in program.unread else 0.15)]
    return replace(program, results=(*results, last))
