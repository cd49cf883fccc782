"""Backward formulas: a valid one is accepted, and any other text gives a located error."""

from fuzz.oracles import generates

PIECES = (*"()[],.= '\"*-", "::", "grad", "grad_", "None", ".mT", ".shape", "g(", "1e999", "g.pair", "k=")
TENSORS = ("grad_y", "x", "y", "x.mT", "grad_y.mT")
OPTIONS = {
    "k": ("1", "-0.5", "n", "inf", "0x10"),
    "sizes": ("[]", "[1, 2]", "x.shape", "sizes"),
    "extra": ("None", "bias", "x"),
    "name": ("'a'", '"\\"??/"', "s"),
    "dtype": ("float", "bfloat16", "None"),
}
CALLEES = [
    {
        "func": "g(Tensor a, Tensor b, float k=2, SymInt[] sizes=[], *, Tensor? extra=None, "
        "str name='', ScalarType? dtype=None) -> Tensor"
    },
    {"func": "g.pair(Tensor a, Tensor b, Tensor c) -> (Tensor, Tensor)"},
]


def check(choices):
    """Gives whether the generator accepted the formula."""
    arguments = ["grad_y", choices.pick(TENSORS)]
    if choices.one_in(4):
        targets, name = "x, bias", choices.pick(("g", "g.pair", "library::g"))
        arguments.append(choices.pick(TENSORS))
    else:
        targets, name = "x", "g"
        arguments += [f"{key}={choices.pick(values)}" for key, values in OPTIONS.items() if choices.one_in(2)]
    formula = f"{name}({choices.space()}{f',{choices.space()}'.join(arguments)})"
    is_valid = choices.one_in(2)
    if not is_valid:
        formula = choices.damage(formula, PIECES)
    schema = "f(Tensor x, Tensor? bias, int n, int[] sizes, str s) -> (Tensor y, Tensor z)"
    is_accepted = generates([{"func": schema, "backward": {targets: formula}}, *CALLEES])
    assert is_accepted or not is_valid, formula
    return is_accepted
