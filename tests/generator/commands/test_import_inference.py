"""`opmux import`, where a schema follows from the C++ function that is bound."""

import textwrap

import pytest
import yaml

from support.generator import generator

HEADER = """
    #pragma once
    using handle_t = int64_t;
    namespace flash {
    TORCH_API std::vector<at::Tensor>
    mha_fwd(const at::Tensor&,  // the queries
            std::optional<at::Tensor>& out_,
            const float scale = 1.f);
    }
    #ifdef USE_ROCM
    void add_buffer(handle_t handle, const std::vector<std::string>& names);
    #else
    void add_buffer(handle_t handle, const std::vector<handle_t>& pointers);
    #endif
"""
MODULE = """
    std::vector<at::Tensor> flash::mha_fwd(const at::Tensor& q, std::optional<at::Tensor>& out_, float scale) {
      return {q};
    }
    static torch::Tensor pad(torch::Tensor x, std::vector<int64_t> by, const std::string& how) { return x; }

    PYBIND11_MODULE(kernels, m) {
      m.doc() = "Kernels";
      m.def("fwd", &flash::mha_fwd, "Forward: " "one pass", py::call_guard<py::gil_scoped_release>());
      m.def("pad", &pad, py::arg("input").noconvert(), "pads"_a = std::vector<int64_t>{0, 1}, py::kw_only(),
            py::arg_v("mode", "zeros"))
          .def("add_buffer", add_buffer);
    }
"""
EXPECTED = """\
# The operators of the library kernels.

# Guess: it writes `out_` and no other tensor, since the reference is not const.
- func: fwd(Tensor q, Tensor!? out_, float scale) -> Tensor[]
  doc: "Forward: one pass"
  release_gil: true
  dispatch: {CompositeImplicitAutograd: mha_fwd}

- func: pad(Tensor input, int[] pads=[0, 1], *, str mode="zeros") -> Tensor
  dispatch: {CompositeImplicitAutograd: pad}

- func: add_buffer(int handle, int[] pointers) -> ()
  dispatch: {CompositeImplicitAutograd: add_buffer}
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(*texts, options=()):
    for index, text in enumerate(texts):
        with open(f"{index}.cpp", "w", encoding="utf-8") as file:
            file.write(textwrap.dedent(text))
    return generator("import", *(f"{index}.cpp" for index in range(len(texts))), *options)


def module(*definitions):
    return f"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ {' '.join(f'm.def({each});' for each in definitions)} }}"


def schemas(*texts):
    outcome = imported(*texts)
    assert outcome.err == ""
    return [entry["func"] for entry in yaml.safe_load(outcome.out)]


def kernels(*texts):
    outcome = imported(*texts)
    assert outcome.err == ""
    return [name for entry in yaml.safe_load(outcome.out) for name in entry["dispatch"].values()]


def test_a_module_and_its_header():
    assert imported(MODULE, HEADER) == imported(HEADER, MODULE) == (0, EXPECTED, "")
    assert imported(MODULE, HEADER, options=["--out=ops.yaml"]).status == 0
    assert generator("check", "ops.yaml") == (0, "", "")


def test_a_file_that_is_cut_off_anywhere_gives_no_traceback():
    code = HEADER + MODULE
    assert {imported(code[:end]).status for end in range(0, len(code), 7)} == {0, 1}


def test_torch_infers_a_schema_and_takes_further_kernels():
    outcome = imported("""
        int64_t size(int64_t n);
        TORCH_LIBRARY(demo, m) {
          m.def("size.of", TORCH_FN(size), {at::Tag::pointwise});
          m.def("on_cpu", torch::dispatch(c10::kCPU, &size));
        }
        TORCH_LIBRARY_IMPL(demo, CUDA, m) { m.impl("size.of", &size_gpu); }
        PYBIND11_MODULE(_C, m) { m.def("on_cpu", &size); m.def("more", &size); }
    """)
    both = {"CompositeImplicitAutograd": "size", "CUDA": "size_gpu"}
    assert yaml.safe_load(outcome.out) == [
        {"func": "size.of(int n) -> int", "tags": ["pointwise"], "dispatch": both},
        {"func": "on_cpu(int n) -> int", "dispatch": {"CPU": "size"}},
        {"func": "more(int n) -> int", "dispatch": {"CompositeImplicitAutograd": "size"}},
    ]


@pytest.mark.parametrize(
    ("declaration", "signature"),
    [
        ("int f(void);", "() -> int"),
        ("size_t f(unsigned, long long int n, uint8_t Q, long double d);", "(int arg0, int n, int Q, float d) -> int"),
        ("std::string f(const char* const s, c10::string_view v);", "(str s, str v) -> str"),
        (
            "bool f(at::IntArrayRef a, at::OptionalIntArrayRef b, at::TensorList c);",
            "(int[] a, int[]? b, Tensor[] c) -> bool",
        ),
        ("int f(std::array<bool, 3> a, std::vector<std::vector<int>> b);", "(bool[3] a, int[][] b) -> int"),
        (
            "int f(torch::Dtype t, c10::optional<at::Generator> g, c10::SymInt n);",
            "(ScalarType t, Generator? g, SymInt n) -> int",
        ),
        (
            "py::array_t<float> f(py::array_t<float, py::array::c_style> a, py::array b);",
            "(Tensor a, Tensor b) -> Tensor",
        ),
        (
            "auto f(int a = 1 << 2, int b = g<1, 2>()) noexcept -> std::pair<int, double>;",
            "(int a, int b) -> (int, float)",
        ),
        ("int f(bool a = N < 3, std::array<int, 2> b = {}, int c = 2);", "(bool a, int[2] b, int c) -> int"),
        ("typedef at::Tensor T; using Two = std::tuple<T, T>; Two f(const T& x);", "(Tensor x) -> (Tensor, Tensor)"),
        ('PUSH("-Wall") [[nodiscard]] extern "C" __host__ int f([[maybe_unused]] int n) {}', "(int n) -> int"),
        ("template <int N = 2> int f(int n); int g() { Local f(1, 2); }", "(int n) -> int"),
        ("void g() {\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n} } int f(int n);", "(int n) -> int"),
    ],
)
def test_types(declaration, signature):
    assert schemas(declaration + module('"f", &f')) == [f"f{signature}"]


@pytest.mark.parametrize(
    ("declaration", "schema", "reason"),
    [
        ("void f(at::Tensor& a, at::Tensor b);", "f(Tensor! a, Tensor b) -> ()", "the reference is not const"),
        (
            "void f(at::Tensor& a, at::Tensor out);",
            "f(Tensor! a, Tensor! out) -> ()",
            "the reference is not const, or the name suggests an output",
        ),
        ("int f(Tensor a, Tensor out);", "f(Tensor a, Tensor! out) -> int", "the name suggests an output"),
        ("Tensor f(const std::optional<Tensor>& out);", "f(Tensor!? out) -> Tensor", "the name suggests an output"),
        ("Tensor f_bwd(Tensor grad, Tensor out);", "f_bwd(Tensor grad, Tensor out) -> Tensor", None),
        ("int f(std::vector<at::Tensor>& a);", "f(Tensor![] a) -> int", "the reference is not const"),
        ("at::Tensor& f(at::Tensor& a);", "f(Tensor(a!) a) -> Tensor(a!)", "the reference is not const"),
        ("void f_(at::Tensor a, at::Tensor b);", "f_(Tensor! a, Tensor b) -> ()", "the operator's name ends in `_`"),
        (
            "void f(Tensor grad_out, Tensor q_out);",
            "f(Tensor grad_out, Tensor! q_out) -> ()",
            "the name suggests an output",
        ),
        ("void f(const Tensor& a, Tensor b);", "f(Tensor a, Tensor! b) -> ()", "the function returns nothing"),
        (
            "void f(Tensor const& out, Tensor const& b);",
            "f(Tensor! out, Tensor b) -> ()",
            "the name suggests an output",
        ),
        ("void f(const Tensor& a);", "f(Tensor! a) -> ()", "the function returns nothing"),
        ("int f(const Tensor& out, std::optional<const Tensor>& b);", "f(Tensor out, Tensor? b) -> int", None),
    ],
)
def test_each_written_tensor_is_marked_as_a_guess(declaration, schema, reason):
    name = schema.partition("(")[0]
    lines = imported(declaration + module(f'"{name}", &{name}')).out.splitlines()
    assert lines[-2] == f"- func: {schema}"
    assert [line.partition(", since ")[2] for line in lines[:-2]] == ([f"{reason}."] if reason else [])


@pytest.mark.parametrize(
    ("type_", "value", "default"),
    [
        ("int", "-0x10L", "-16"),
        ("int", "017", "15"),
        ("int64_t", "int64_t{1'024}", "1024"),
        ("float", "1e-5f", "1e-5"),
        ("double", "-std::numeric_limits<double>::infinity()", "-inf"),
        ("bool", "false", "False"),
        ("std::string", r'std::string("a\"\n")', r'"a\"\012"'),
        ("std::optional<int>", "py::none()", "None"),
        ("std::optional<at::Tensor>", "std::optional<at::Tensor>()", "None"),
        ("std::vector<int>", "std::vector<int>()", "[]"),
        ("at::ScalarType", "at::ScalarType::Half", "half"),
        ("at::ScalarType", "torch::kFloat8_e4m3fn", "float8_e4m3fn"),
        ("int", "kWarps", None),
        ("int", "1 << 4", None),
        ("int", "int(2.5)", None),
        ("std::vector<int>", "std::vector<int>(3)", None),
        ("at::Tensor", "py::none()", None),
    ],
)
def test_defaults(type_, value, default):
    outcome = imported(f"int f(int a, {type_} b);" + module(f'"f", &f, py::arg("a") = 1, py::arg("b") = {value}'))
    [entry] = yaml.safe_load(outcome.out)
    if default:
        assert (entry["func"].startswith("f(int a=1, "), outcome.err) == (True, "")
        assert entry["func"].endswith(f" b={default}) -> int")
    else:
        assert "=" not in entry["func"]
        assert [message.split(": ")[2] for message in outcome.messages] == ["the default is left out"] * 2


def test_a_name_is_looked_up_from_where_it_is_bound():
    declarations = """
        int f(int global);
        namespace a { int f(int in_a); namespace b { int f(int in_b); } }
        namespace c::d { int g(int in_d); }
        struct S { static int f(int in_s); int g(); };
    """
    code = f"""
        namespace a {{ {module('"p", &f', '"q", &::f', '"r", &b::f', '"s", &S::f')} }}
        namespace e = c::d;
        void bind(py::module_& m) {{ using namespace c::d; m.def("t", &g); m.def("u", &e::g); }}
        void more(module& m) {{ using a::b::f; m.def("v", &f); }}
    """
    names = [schema.split()[1].rstrip(")") for schema in schemas(declarations, code)]
    assert names == ["in_a", "global", "in_b", "in_s", "in_d", "in_d", "in_b"]


def test_a_conditional_chooses_among_declarations():
    code = '\n#ifdef USE_ROCM\nm.def("add_buffer", &add_buffer);\n#endif\n'
    assert schemas(HEADER, f"TORCH_LIBRARY(demo, m) {{ {code} }}") == ["add_buffer(int handle, str[] names) -> ()"]


def test_overloads_and_lambdas():
    code = "int f(int a, int b); int f(double x); int f(Other o); int64_t g(int n);" + module(
        '"f", py::overload_cast<int, int>(&f)',
        '"f", static_cast<int (*)(double)>(&f)',
        '"cast", (int (*)(double)) &f',
        '"said", [](int a) -> std::tuple<int, int> { return {a, a}; }',
        '"silent", [](int a) { g(a); }',
        '"forwards", +[](int a) { return g(a + 1); }',
    )
    assert schemas(code) == [
        *("f(int a, int b) -> int", "f.overload2(float x) -> int", "cast(float x) -> int"),
        *("said(int a) -> (int, int)", "silent(int a) -> ()", "forwards(int a) -> int"),
    ]


@pytest.mark.parametrize(
    ("declaration", "definition", "warning"),
    [
        ("", '"f", &f', "none of the files declares `f`; add the one that does"),
        ("namespace a { int f(); }", '"f", &f', "none of the files declares `f`"),
        ("int f(cudaStream_t s);", '"f", &f', "a schema has no type for `cudaStream_t`; if that is an alias, add"),
        ("int f(float* p);", '"f", &f', "a schema has no type for `float*`"),
        ("int f(int a[2]);", '"f", &f', "a schema has no type for `int*`"),
        ("int f(mine::Tensor t);", '"f", &f', "a schema has no type for `mine::Tensor`"),
        ("enum class Layout : int { NHD }; int f(Layout l);", '"f", &f', "a schema has no type for `Layout`"),
        ("template <class Scalar> int f(Scalar s);", '"f", &f<int>', "a schema has no type for `Scalar`"),
        (
            "using A = B; using B = A; int f(A a);",
            '"f", &f',
            "a type's arguments and aliases nest deeper than the limit",
        ),
        (
            "\n#if A\nusing I = int;\n#else\nusing I = float;\n#endif\nint f(I i);",
            '"f", &f',
            "`I` stands for different",
        ),
        (
            "int f(int a\n#if B\n, int b\n#endif\n);",
            '"f", &f',
            "a conditional makes its function differ between builds",
        ),
        ("int f(int a); int f(float a);", '"f", &f', "`f` does not name one function: its declarations differ"),
        ("auto f() { return 1; }", '"f", &f', "its function leaves a type to the compiler"),
        ("int f(int a, int b);", '"f", &f, py::arg("a")', "`f` has 1 `py::arg`s for 2 parameters"),
        ("int f();", '"f", wrap(&f)', "`wrap(&f)` is neither a function's name nor a lambda"),
        ("int f();", '"f", [] { return f() > 0; }', "the lambda does not say what it returns"),
        ("int f();", "name, &f", "its name is not a string literal"),
    ],
)
def test_what_cannot_be_inferred_is_listed(declaration, definition, warning):
    outcome = imported(f"int good(); {declaration}" + module('"good", &good', definition))
    [message] = outcome.messages
    assert f": warning: the operator is left out: {warning}" in message
    assert [entry["func"] for entry in yaml.safe_load(outcome.out)] == ["good() -> int"]


def test_methods_are_no_operators():
    outcome = imported("""
        int Plan::size() { return 0; }
        int good();
        PYBIND11_MODULE(demo, m) {
          py::class_<Plan>(m, "A").def("size", &Plan::size);
          py::class_<Plan, std::shared_ptr<Plan>> b(m, "B");
          auto c = py::class_<Plan>(m, "C");
          b.def("size", &Plan::size);
          c.def("size", &Plan::size);
          m.def("good", &good);
        }
    """)
    assert [entry["func"] for entry in yaml.safe_load(outcome.out)] == ["good() -> int"]
    assert [message.endswith("keep it in a file of BINDINGS") for message in outcome.messages] == [True] * 3


def registered(name, function="pack", result="Tensor"):
    calls = f'm.def("{name}(Tensor x) -> {result}"); m.impl("{name}", kCUDA, &{function});'
    return f"TORCH_LIBRARY_FRAGMENT(demo, m) {{ {calls} }}"


PACK = "at::Tensor pack(at::Tensor x);"


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ([f"namespace a {{ {registered('f')} }} namespace b {{ {registered('g')} }}"], ["pack", "g_cuda"]),
        (
            [f"namespace a {{ {registered('f')} }} namespace b {{ {registered('g', result='int')} }}"],
            ["pack", "g_cuda"],
        ),
        ([f"static {PACK} {registered('f')}", f"static {PACK} {registered('g')}"], ["pack", "g_cuda"]),
        ([f"namespace {{ {PACK} }} {registered(name)}" for name in "fg"], ["pack", "g_cuda"]),
        ([f"using namespace a; {registered('f')}", f"using namespace b; {registered('g')}"], ["pack", "g_cuda"]),
        ([registered("f", "g_cuda") + registered("g", "pack<1>")], ["g_cuda", "g_cuda2"]),
        ([registered("g", "pack<1>") + registered("f", "g_cuda")], ["g_cuda", "f_cuda"]),
        ([f"{PACK} namespace a {{ {registered('f')} }} namespace b {{ {registered('g')} }}"], ["pack", "pack"]),
        ([f"namespace a {{ {registered('f')} }}", registered("g", "a::pack")], ["pack", "pack"]),
    ],
)
def test_two_operators_share_a_kernel_only_if_they_share_a_function(files, names):
    assert kernels(*files) == names
