"""opmux.heuristics with heuristics that are written in Python."""

import abc
import gc
import inspect
import itertools
import logging
import pickle
import weakref

import numpy as np
import pytest
import torch

import opmux
from opmux.heuristics import (
    KernelInputs,
    TemplateConfigHeuristics,
    clear_registry,
    explain,
    get_registered_heuristic_class,
    get_template_heuristic,
    list_template_heuristics,
    override_template_heuristics,
    register_template_heuristic,
)
from support.building import run_python

NO_INPUTS = KernelInputs([])


@pytest.fixture(autouse=True)
def _empty_registry(_restored_registry):
    clear_registry()


def test_importing_opmux_registers_nothing_and_loads_no_logging():
    code = """
        import sys, opmux
        assert not {"logging", "opmux.heuristics"} & set(sys.modules)
        opmux.heuristics.register_template_heuristic("mm", None, register=False)(int)
        print(opmux.heuristics.list_template_heuristics())
        opmux.heuristics.get_template_heuristic("mm", "cpu", "addmm")
    """
    done = run_python(code)
    assert done.stdout == "[]\n"
    assert "No template heuristic found for (mm, cpu, addmm)" in done.stderr


def test_the_signatures_are_inductors():
    from support import inductor
    from support.inductor import registry as original

    def parameters(owner, name):
        return list(inspect.signature(getattr(owner, name)).parameters)

    functions = [name for name, value in vars(original).items() if inspect.isfunction(value)]
    functions = [name for name in functions if not name.startswith("_") and "codegen" not in name]
    methods = [name for name, value in vars(inductor.TemplateConfigHeuristics).items() if inspect.isfunction(value)]
    assert len(functions) == len(methods) == 5
    for name in functions:
        assert parameters(opmux.heuristics, name) == parameters(original, name)
    for name in methods:
        assert parameters(TemplateConfigHeuristics, name) == parameters(inductor.TemplateConfigHeuristics, name)


def test_decorators_stack_and_are_listed():
    @register_template_heuristic("mm", "cuda", op_name="addmm")
    @register_template_heuristic("bmm", None)
    @register_template_heuristic("conv", "cuda", register=False)
    class Tiles(TemplateConfigHeuristics):
        pass

    listing = list_template_heuristics()
    assert [(r.key, r.heuristic) for r in listing] == [(("bmm", None, None), Tiles), (("mm", "cuda", "addmm"), Tiles)]
    assert listing[0].origin.startswith(f"{__file__}:")


class Settings(abc.ABC):  # noqa: B024 - it is here for its metaclass
    def __init__(self):
        self.size = 32


class Sized:
    def get_extra_kwargs(self, kernel_inputs, op_name):
        return {"unused": True}

    def sizes(self):
        return [self.size]


class FromSizes(TemplateConfigHeuristics):
    def _get_template_configs_impl(self, kernel_inputs, op_name):
        return [{"BM": size} for size in self.sizes()]


@pytest.mark.parametrize("bases", list(itertools.permutations([Settings, Sized, FromSizes])))
def test_any_order_of_bases_works(bases, configs_for):
    register_template_heuristic("mm", "cpu")(type("Mixed", bases, {}))
    assert configs_for("mm", "cpu", "mm", NO_INPUTS) == explain("mm", "cpu", "mm").configs == [{"BM": 32}]


def test_a_later_registration_shows_through_the_cache(proposing, caplog):
    general, special, newer = proposing(name="General"), proposing(name="Special"), proposing(name="Newer")
    register_template_heuristic("mm", None)(general)
    other = get_template_heuristic("mm", "cuda", "mm")
    assert type(get_template_heuristic("mm", "cpu", "mm")) is general
    register_template_heuristic("mm", "cpu")(special)
    assert type(get_template_heuristic("mm", "cpu", "mm")) is special
    with caplog.at_level(logging.INFO, "opmux.heuristics"):
        register_template_heuristic("mm", "cpu")(newer)
    assert "Newer for (mm, cpu, *), replacing Special from" in caplog.text
    assert type(get_template_heuristic("mm", "cpu", "mm")) is newer
    assert get_template_heuristic("mm", "cuda", "mm") is other


def test_a_miss_is_logged_with_what_is_registered(proposing, caplog):
    register_template_heuristic("100%s", "cuda")(proposing())
    fallback = get_template_heuristic("mm", "cpu", "addmm")
    assert type(fallback) is TemplateConfigHeuristics
    assert list(fallback.get_template_configs(NO_INPUTS, "addmm")) == []
    [(logger, level, message)] = caplog.record_tuples
    assert (logger, level) == ("opmux.heuristics", logging.ERROR)
    assert message.endswith("Registered: [(100%s, cuda, *)]")


def test_an_override_with_a_repeated_pair_ends_after_an_exception(proposing):
    override = proposing()

    def fail_inside():
        with override_template_heuristics("cpu", [("mm", "mm"), ("mm", "mm")], override):
            raise KeyError(get_registered_heuristic_class("mm", "cpu", "mm") is override)

    with pytest.raises(KeyError, match="True"):
        fail_inside()
    assert list_template_heuristics() == []


def test_an_override_is_also_a_decorator():
    @override_template_heuristics("cpu", [("mm", "mm")])
    def overridden_keys():
        return [record.key for record in list_template_heuristics() if record.is_override]

    assert overridden_keys() == overridden_keys() == [("mm", "cpu", "mm")]
    assert list_template_heuristics() == []


def test_a_constructor_that_raises_leaves_nothing_cached():
    errors = [ZeroDivisionError("first time")]

    @register_template_heuristic("mm", "cpu")
    class Fragile(TemplateConfigHeuristics):
        def __init__(self):
            if errors:
                raise errors.pop()

    with pytest.raises(ZeroDivisionError, match="first time"):
        get_template_heuristic("mm", "cpu", "mm")
    assert type(get_template_heuristic("mm", "cpu", "mm")) is Fragile


def test_a_constructor_may_replace_its_own_class(proposing):
    successor = proposing()

    @register_template_heuristic("mm", "cpu")
    class Abdicating(TemplateConfigHeuristics):
        def __init__(self):
            register_template_heuristic("mm", "cpu")(successor)

    assert [type(get_template_heuristic("mm", "cpu", "mm")) for _ in range(2)] == [Abdicating, successor]


def test_clearing_frees_instances_and_classes(proposing):
    cls = weakref.ref(register_template_heuristic("mm", "cpu")(proposing()))
    instance = weakref.ref(get_template_heuristic("mm", "cpu", "mm"))
    assert get_template_heuristic("mm", "cpu", "mm") is instance()
    clear_registry()
    assert instance() is None
    gc.collect()
    assert cls() is None


def test_a_hit_is_the_same_however_the_key_is_spelt(proposing):
    class Name(str):
        pass

    register_template_heuristic("mm", None)(proposing())
    first = get_template_heuristic("mm", "cpu", "addmm")
    assert get_template_heuristic("".join("mm"), "CPU".lower(), "add" + "mm".lower()) is first
    assert get_template_heuristic("mm", op_name="addmm", device_type=Name("cpu")) is first
    assert get_template_heuristic("mm", None, None) is not first


def test_instances_configs_and_the_lookup_itself_can_be_pickled():
    register_template_heuristic("mm", "cpu")(FromSizes)
    instance, config = get_template_heuristic("mm", "cpu", "mm"), opmux.heuristics.Config({"BM": 8})
    instance.size = 16
    copies = pickle.loads(pickle.dumps([instance, config, get_template_heuristic]))
    assert (type(copies[0]), vars(copies[0]), *copies[1:]) == (FromSizes, {"size": 16}, config, get_template_heuristic)


def test_many_triples_keep_their_own_instances(proposing):
    register_template_heuristic("mm", None)(proposing())
    instances = {f"op{number}": None for number in range(5000)}
    for op in instances:
        instances[op] = get_template_heuristic("mm", "cpu", op)
    assert len(set(instances.values())) == len(instances)
    assert all(get_template_heuristic("mm", "cpu", op) is instance for op, instance in instances.items())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: register_template_heuristic(3, "cpu"), "template_name must be str, not int"),
        (lambda: register_template_heuristic("mm", torch.device("cpu")), "device_type must be str or None, not device"),
        (lambda: register_template_heuristic("mm", "cpu")(TemplateConfigHeuristics()), "must be a class"),
        (lambda: get_template_heuristic("mm", "cpu", b"mm"), "op_name must be str or None, not bytes"),
        (lambda: get_template_heuristic("mm", "cpu"), "is missing `op_name`"),
        (lambda: get_template_heuristic("mm", "cpu", "mm", "mm"), "takes 3 arguments"),
        (lambda: get_template_heuristic("mm", "cpu", op="mm"), "has no parameter `op`"),
        (lambda: get_template_heuristic("mm", "cpu", "mm", op_name="mm"), "`op_name` twice"),
        (lambda: get_registered_heuristic_class(None, "cpu", "mm"), "template_name must be str, not NoneType"),
        (lambda: override_template_heuristics("cpu", ("mm", "mm")), "must hold pairs .*, not 'mm'"),
        (lambda: override_template_heuristics("cpu", [("mm", None)]), "must hold pairs"),
        (lambda: override_template_heuristics("cpu", [], len), "must be a class"),
        (lambda: explain("mm", "cpu", "mm", {"M": 1}), "a KernelInputs is needed, not dict"),
        (lambda: KernelInputs(np.ones(2)), "tensors must be a list or a tuple"),
        (lambda: KernelInputs([np.ones(2), 3]), r"tensors\[1\] must be Tensor, not int"),
        (lambda: KernelInputs([], {"M": [8]}), "the scalar `M` must be Scalar, not list"),
        (lambda: KernelInputs([], {1: 8}), "the name of a scalar must be str"),
        (lambda: KernelInputs([], None, "float33"), "out_dtype must be"),
    ],
)
def test_a_wrong_argument_is_a_type_error(call, message):
    with pytest.raises(TypeError, match=message):
        call()
    assert list_template_heuristics() == []


def test_kernel_inputs_describe_any_array():
    arrays = [np.ones((2, 6), np.float16)[:, ::2], torch.ones(3, 4, requires_grad=True).T, opmux.empty(5, "int8")]
    inputs = KernelInputs(arrays, {"M": np.int32(8), "alpha": 0.5}, torch.bfloat16)
    assert all(node is array for node, array in zip(inputs.nodes(), arrays, strict=True))
    assert inputs.nodes((2, 0, 1))[0] is arrays[2]
    assert inputs.shapes_hinted() == ((2, 3), (4, 3), (5,))
    assert inputs.strides_hinted() == ((6, 2), (1, 4), (1,))
    assert (inputs.count, inputs.device_type, inputs.get_scalar("M"), inputs.out_dtype()) == (3, "cpu", 8, "bfloat16")
    assert inputs.dtype() == torch.float16
    assert inputs.dtype(1) == np.float32
    assert inputs.dtype(1) != torch.float16
    assert {"int8": True}[inputs.dtype(2)]
    with pytest.raises(opmux.Error, match=r"no scalar `N`; they have \[M, alpha\]"):
        inputs.get_scalar("N")


def test_explain_hands_a_heuristic_the_callers_own_inputs():
    class MatrixInputs(KernelInputs):
        def rows(self):
            return self.shapes_hinted()[0][0]

    @register_template_heuristic("mm", None)
    class ByRows(TemplateConfigHeuristics):
        def should_run(self, inputs):
            return inputs.rows() > 1

        def _get_template_configs_impl(self, kernel_inputs, op_name):
            yield {"BM": kernel_inputs.rows()}

    assert explain("mm", "cpu", "mm", MatrixInputs([np.ones((7, 2))])).configs == [{"BM": 7}]
    assert str(explain("mm", "cpu", "mm", MatrixInputs([np.ones((1, 2))]))).endswith("none; should_run() is false")


@pytest.mark.parametrize("protocol", [0, pickle.HIGHEST_PROTOCOL])
def test_inputs_refuse_to_be_pickled_and_a_config_names_a_public_module(protocol):
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(KernelInputs([]), protocol)
    assert b"_classes" not in pickle.dumps(opmux.heuristics.Config({"BM": 1}), protocol)


def test_a_metaclass_may_answer_for_any_attribute():
    class Generous(type):
        def __getattr__(cls, name):
            return name

    @register_template_heuristic("t", "cpu")
    class Own(metaclass=Generous):
        pass

    assert type(get_template_heuristic("t", "cpu", "op")) is Own
