"""`opmux import`."""

import re
import textwrap

import pytest
import yaml

from support.generator import generator, native_functions

BINDINGS = r"""
    #include <torch/library.h>
    // m.def("in_a_comment(Tensor x) -> Tensor");
    static const char* url = "http://example.com/*";
    static const int big = 1'000 + '"';

    TORCH_LIBRARY_EXPAND(TORCH_EXTENSION_NAME, ops) {
      ops.def("silu_and_mul(Tensor! out, Tensor input) -> ()");
      ops.impl("silu_and_mul", torch::kCUDA, &silu_and_mul);
      ops.def(
          "rms_norm(Tensor! out,"  // the result
          "    Tensor input, float epsilon=1e-6) -> " /* nothing */ "()",
          {at::Tag::pointwise, at::Tag::pt2_compliant_tag});
      ops.impl("rms_norm", torch::dispatch(c10::DispatchKey::CPU, TORCH_FN(cpu::rms_norm)));
      ops.impl("rms_norm", c10::kCUDA, &gpu::rms_norm);
    #ifndef USE_ROCM
      ops.def(R"x(pad(Tensor x, str mode="a: #b") -> Tensor)x").def("join(str by=\", \") -> str", &join);
    #endif
    #if 0
    #ifdef NESTED
    #else
      ops.def("disabled() -> ()");
    #endif
    #else
      ops.def(TORCH_SELECTIVE_SCHEMA("enabled.int(int n) -> int"));
    #endif
      ops.impl("pad", torch::kCPU, [](const at::Tensor& x, std::string mode) { return f(x, "}"); });
    }

    void define_more(torch::Library* m) { m->def(torch::schema("more() -> int", c10::AliasAnalysisKind::FROM_SCHEMA)); }

    PYBIND11_MODULE(extension, m) { m.def("not_an_operator", &f); }
"""
EXPECTED = """\
- func: silu_and_mul(Tensor! out, Tensor input) -> ()
  dispatch: {CUDA: silu_and_mul}

- func: rms_norm(Tensor! out, Tensor input, float epsilon=1e-6) -> ()
  tags: [pointwise, pt2_compliant_tag]
  dispatch: {CPU: rms_norm, CUDA: rms_norm_cuda}

- func: "pad(Tensor x, str mode=\\"a: #b\\") -> Tensor"
  dispatch: {CPU: pad_cpu}

- func: join(str by=", ") -> str
  dispatch: {CompositeImplicitAutograd: join}

- func: enabled.int(int n) -> int

- func: more() -> int
"""
GOOD = 'm.def("f(Tensor x) -> Tensor");'


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(*texts, options=()):
    for index, text in enumerate(texts):
        with open(f"{index}.cpp", "w", encoding="utf-8") as file:
            file.write(textwrap.dedent(text))
    return generator("import", *(f"{index}.cpp" for index in range(len(texts))), *options)


def test_the_ways_of_writing_a_binding(tmp_path):
    assert imported(BINDINGS) == (0, EXPECTED, "")
    assert imported(BINDINGS, options=["--out", "new/ops.yaml"]) == (0, "", "")
    assert (tmp_path / "new/ops.yaml").read_text() == EXPECTED
    assert generator("check", "new/ops.yaml", "--gpu=cuda") == (0, "", "")


def test_kernels_may_be_in_other_files_and_operators_in_other_namespaces():
    outcome = imported(
        'STABLE_TORCH_LIBRARY_IMPL(vision, CUDA, m) { m.impl(TORCH_SELECTIVE_NAME("vision::f"), TORCH_BOX(&f_gpu)); }',
        f"TORCH_LIBRARY(vision, m) {{ {GOOD} }} TORCH_LIBRARY_FRAGMENT(audio, m) {{ {GOOD} }}",
        'TORCH_LIBRARY_IMPL(audio, CPU, m) { m.impl("f", &f_any<float, 2>); }',
    )
    assert outcome.out.startswith("# The operators of the library vision.\n")
    assert yaml.safe_load(outcome.out) == [
        {"func": "f(Tensor x) -> Tensor", "dispatch": {"CUDA": "f_gpu"}},
        {"func": "audio::f(Tensor x) -> Tensor", "dispatch": {"CPU": "f_cpu"}},
    ]


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ('m.def("g", &g);', "3:8: warning: the operator is left out: `g` has no schema; PyTorch infers one"),
        ("m.def(schema_of_g);", "3:3: warning: the operator is left out: its schema is not a string literal"),
        ('m.def("g(" ARGUMENTS ") -> ()");', "3:3: warning: the operator is left out: its schema is not a string"),
        ('m.def("g(int a, "\n  "Dict(str, int) b) -> ()");', "4:4: warning: the operator is left out: unknown type"),
        ('m.def("f(int x) -> int");', "3:8: warning: the operator is left out: `f` has another schema at 0.cpp:2:8"),
        ('m.class_<C>("C").def("size", &C::size);', "3:3: warning: custom classes are not supported"),
        ('#define DEFINE(name) \\\n  m.def(#name "() -> ()")', "3:1: warning: macros are not expanded"),
        ('m.impl("g", torch::kCPU, &g);', "3:9: warning: the kernel is left out: no schema was read for `g`"),
        ('m.impl("f", torch::kAutograd, &g);', "3:3: warning: the kernel is left out: opmux does not dispatch on"),
        (
            'm.def("f.b(Tensor! x) -> Tensor");',
            "3:8: warning: the operator is left out: `f.b` and `f` (0.cpp:2:8) would",
        ),
        ('m.def("std::g() -> ()");', "3:8: warning: the operator is left out: `std` cannot be a C++ namespace"),
        ("m.impl(name, &g);", "3:3: warning: the kernel is left out: its operator's name is not a string literal"),
    ],
)
def test_what_cannot_be_read_is_listed_and_the_rest_is_imported(line, warning):
    outcome = imported(f"TORCH_LIBRARY(demo, m) {{\n{GOOD}\n{line}\n}}")
    (message,) = outcome.messages
    assert message.startswith(f"0.cpp:{warning}")
    assert f"# Not imported:\n#   {message.replace(' warning:', '')}\n" in outcome.out
    assert (outcome.status, yaml.safe_load(outcome.out)) == (0, [{"func": "f(Tensor x) -> Tensor"}])


def test_a_function_that_is_handed_the_library_is_no_pybind11_module():
    code = f"""
        void declared(torch::Library& m);
        void bind(py::module& m) {{ m.def("bound", &bound); }}
        void define(torch::Library& m) {{ {GOOD} m.def("inferred", &inferred); }}
    """
    assert [message.split("`")[1] for message in imported(code).messages] == ["inferred"]


def test_the_librarys_own_namespace_need_not_be_free_in_cpp():
    assert entries(imported(f"TORCH_LIBRARY(time, m) {{ {GOOD} }}")) == {"f": {}}


def test_a_second_kernel_for_a_key_is_listed():
    outcome = imported(GOOD + 'm.impl("f", kCPU, &a); m.impl("f", kCPU, &a); m.impl("f", kCPU, &b);')
    assert outcome.messages == ["0.cpp:1:80: warning: the kernel is left out: `f` has one for `CPU` at 0.cpp:1:34"]
    assert "{CPU: a}" in outcome.out


def test_a_file_that_is_cut_off_anywhere_gives_no_traceback():
    assert {imported(BINDINGS[:end]).status for end in range(0, len(BINDINGS), 11)} == {0, 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_code_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "saved.cpp").write_text(f"// caf\u00e9{BINDINGS}", encoding=encoding, newline="\r\n")
    assert generator("import", "saved.cpp") == (0, EXPECTED, "")


def test_escapes_and_words_that_yaml_would_misread_come_back_unchanged():
    outcome = imported(r"""m.def("f(str s='\303\251\u00e9\u0085\x7f') -> ()", &null);""")
    assert yaml.safe_load(outcome.out) == [
        {"func": "f(str s='\xe9\xe9\x85\x7f') -> ()", "dispatch": {"CompositeImplicitAutograd": "null"}}
    ]


def test_errors_write_nothing(tmp_path):
    (tmp_path / "kept.yaml").write_text("mine")
    assert imported(GOOD, options=["--out=kept.yaml"]).messages == [
        "opmux: error: kept.yaml exists already; choose another file, or remove it"
    ]
    assert (tmp_path / "kept.yaml").read_text() == "mine"
    assert "absent.cpp:1:1: error: cannot read the file" in imported(GOOD, options=["absent.cpp", "--out=a.yaml"]).err
    assert "error: there is no schema to import" in imported("int main() {}", options=["--out=a.yaml"]).err
    assert not (tmp_path / "a.yaml").exists()


def test_all_of_pytorchs_schemas_come_back_from_split_literals():
    schemas = re.findall(r"^- func: (.*)", native_functions().read_text(), re.MULTILINE)

    def literals(schema):
        parts = (schema[start : start + 37] for start in range(0, len(schema), 37))
        return "\n".join('"' + part.replace("\\", "\\\\").replace('"', '\\"') + '"' for part in parts)

    outcome = imported("".join(f"m.def({literals(schema)});\n" for schema in schemas))
    assert outcome.err == ""
    assert [entry["func"] for entry in yaml.load(outcome.out, yaml.CSafeLoader)] == schemas


def entries(outcome):
    return {entry.pop("func").partition("(")[0]: entry for entry in yaml.safe_load(outcome.out)}


def test_conditionals_choose_the_vendor_and_never_splice_a_schema():
    outcome = imported("""
        TORCH_LIBRARY(my, m) {
          m.def("f(Tensor x) -> Tensor");
        #ifndef USE_ROCM
          m.impl("f", torch::kCUDA, &f_nvidia);
        #else
          m.impl("f", torch::kCUDA, &f_amd);
        #endif
          m.def("g(Tensor x"
        #if defined(USE_ROCM)
                ", int n"
        #else
                ", float k"
        #endif
                ") -> Tensor");
        }
    """)
    assert entries(outcome) == {"f": {"dispatch": {"CUDA": "f_nvidia", "ROCM": "f_amd"}}}
    assert "the operator is left out: a conditional makes it differ between builds" in outcome.err


def test_tags_and_fallthroughs_are_no_kernels():
    outcome = imported("""
        TORCH_LIBRARY(my, m) {
          m.def("f(Tensor x) -> Tensor", tags);
          m.def("g(Tensor x) -> Tensor", std::vector<at::Tag>{at::Tag::pointwise, stride_tag});
          m.impl("f", torch::kCPU, torch::CppFunction::makeFallthrough());
        }
    """)
    assert entries(outcome) == {"f": {}, "g": {"tags": ["pointwise"]}}
    assert [message.split(": ")[2] for message in outcome.messages] == [
        *["the tag is left out"] * 2,
        "the kernel is left out",
    ]


def test_two_files_own_functions_and_two_libraries_stay_apart():
    outcome = imported(
        'TORCH_LIBRARY_EXPAND(NAME, m) { m.def("f(Tensor x) -> Tensor"); m.impl("f", torch::kCPU, &impl); }',
        'TORCH_LIBRARY_IMPL_EXPAND(NAME, CUDA, m) { m.impl("f", &impl); }',
        'TORCH_LIBRARY(moe, m) { m.def("g() -> int"); }',
    )
    assert entries(outcome) == {"f": {"dispatch": {"CPU": "impl", "CUDA": "f_cuda"}}, "moe::g": {}}


def test_a_view_of_no_argument_and_a_kernel_for_backend_select():
    outcome = imported("""
        TORCH_LIBRARY(my, m) { m.def("take(int handle) -> Tensor[](a)"); }
        TORCH_LIBRARY_IMPL(my, BackendSelect, m) { m.impl("take", &take_any); }
    """)
    assert yaml.safe_load(outcome.out) == [
        {"func": "take(int handle) -> Tensor[](a)", "dispatch": {"CompositeExplicitAutograd": "take_any"}}
    ]
