"""What the generator makes of heuristics files, and what it says about wrong ones."""

from pathlib import Path

import pytest

from support.building import ROOT, run, write_files
from support.generator import generator

TILES = ROOT / "tests/fixtures/tiles"
HEAD = "- template: t\n  params: [A]\n  heuristics:\n"
KERNEL_HEAD = "- template: t\n  params: [A]\n  kernel: {CPU: k}\n  heuristics:\n"


def rows(*texts, head=HEAD):
    return head + "".join(f"    - {{{text}}}\n" for text in texts)


def when(condition):
    return f"{HEAD}    - configs: [{{A: 1}}]\n      when: {condition}\n"


def with_kernel(kernel):
    return rows("configs: [{A: 1}]", head=KERNEL_HEAD.replace("{CPU: k}", kernel))


@pytest.fixture
def generate(tmp_path, monkeypatch):
    """Gives the outcome, and the files by name."""
    monkeypatch.chdir(tmp_path)

    def run_generator(*texts, gpu="none"):
        files = {f"h{number or ''}.yaml": text for number, text in enumerate(texts)}
        write_files(tmp_path, {"ops.yaml": "[]", **files})
        options = [f"--heuristics={name}" for name in files]
        outcome = generator("gen", "ops.yaml", "--namespace=lib", "--out=out", f"--gpu={gpu}", *options)
        return outcome, {path.name: path.read_text() for path in Path("out").rglob("[!.]*") if path.is_file()}

    return run_generator


# `^` marks the place of the error.
MISTAKES = [
    ("^template: t", "a heuristics file must be a list, not a mapping"),
    ("- ^params: [A]", "the entry has no `template`"),
    ("- ^template: t", "the entry has no `heuristics`"),
    (HEAD + "  ^kernal: {}", "unknown field `kernal`; did you mean `kernel`?"),
    ("- {template: t, params: [A, ^A], heuristics: []}", "the parameter `A` is repeated"),
    (HEAD + "- {template: t, params: ^[B], heuristics: []}", "`params` differs from the template's at h.yaml:2:11"),
    ("- {template: t, heuristics: [{configs: [^{A: 1}]}]}", "the template has no `params`"),
    (rows("configs: [{A: 1, ^B: 2}]"), "unknown parameter `B`; the template has A"),
    (rows("configs: [{^A:1}]"), "YAML needs a space after `:`"),
    (rows("configs: [^{}]"), "the config is missing the parameter `A`"),
    (rows("configs: [{A: 1}, ^{A: 0x1}]"), "the row has this config already"),
    (rows("configs: [{A: 1}, {A: ^6x4}]"), "`A` is text here, but a number at h.yaml:4:22"),
    (rows("configs: [{A: ^[1]}]"), "`A` must be a number, true, false or text, not a list"),
    (rows("configs: [{A: ^9223372036854775808}]"), "is outside 64 bits"),
    (rows("configs: [{A: ^1.5}]", head=KERNEL_HEAD), "must be an integer, true or false, not `1.5`"),
    (HEAD + "    - ^{device: cpu}", "a row needs `configs` or `class`"),
    (rows("device: ^cdua, class: C"), "unknown device `cdua`; did you mean `cuda`?"),
    (rows("device: ^rocm, class: C"), "the device is `cuda` for both vendors"),
    (rows("gpu: ^amd, class: C"), "`gpu` must be cuda or rocm"),
    (rows("device: cpu, gpu: ^cuda, class: C"), "`gpu` does not apply to the device `cpu`"),
    (rows("op: ^'mm, bmm', class: C"), "`op` must be one name"),
    (rows("device: cpu, arch: ^sse, configs: [{A: 1}]"), "unknown CPU arch `sse`"),
    (rows("device: cuda, gpu: rocm, arch: [^sm_90], configs: [{A: 1}]"), "no rocm device has the arch `sm_90`"),
    (rows('arch: ^"a\\0", configs: [{A: 1}]'), "an arch must be one name"),
    (rows("class: ^'C; int'"), "`class` must be an identifier"),
    (with_kernel("{CPU: ^k<1>}"), "a kernel's name must be an identifier"),
    (rows("dtype: [^flaot16], configs: [{A: 1}]"), "unknown dtype `flaot16`; did you mean `float16`?"),
    (rows("dtype: ^[], configs: [{A: 1}]"), "`dtype` is empty, so the row would never match"),
    (rows("class: C, ^when: M > 1"), "a row with `class` cannot have `when`"),
    (rows("class: C") + "    - ^{configs: [{A: 1}]}", "a row with `class` must be the only one for its device and op"),
    (rows("class: ^std"), "`std` is reserved in C++"),
    (rows("class: ^class"), "`class` is reserved in C++"),
    (
        rows("gpu: rocm, when: M>1, configs: [{A: 1}]") + "    - ^{when: (M > 1), gpu: hip, configs: [{A: 1}]}",
        "the row is repeated; it first stands at h.yaml:4:7",
    ),
    (with_kernel("{^CDUA: k}"), "unknown backend `CDUA`; did you mean `CUDA`?"),
    (with_kernel("{ROCM: k, ^HIP: j}"), "the template has a kernel for `ROCM` already"),
    (with_kernel("{CPU: k, CUDA: ^k}"), "a kernel serves one template on one device"),
    (rows("device: cuda, configs: [{A: 1}]", head=KERNEL_HEAD.replace("k}", "^k}")), "`k` would have no instance"),
    (when("M >^"), "missing a number or the name of a scalar"),
    (when("(M > 1^"), "missing `)`"),
    (when("^!transposed"), "write `not` instead of `!`"),
    (when("^! transposed"), "write `not` instead of `!`"),
    (when("^~"), "`when` must be text, not empty"),
    (when("M ^= 1"), "write `==` instead of `=`"),
    (when("M > 1 ^&& N > 1"), "write `and` instead of `&&`"),
    (when("M ^** 2 > 1"), "missing a comparison, `and`, `or` or one of"),
    (when("M.^real"), "unknown attribute `real`"),
    (when("^__import__('os')"), "a condition cannot call `__import__`"),
    (when("(M > 1) ^+ 1"), "`+` needs numbers, not conditions"),
    (when("(M or N) ^in (2, 4)"), "`in` needs numbers, not conditions"),
    (when("(M or N) ^== (K or 1)"), "`==` needs numbers, not conditions"),
    (when("(M or N if K else 1) ^> 1"), "`>` needs numbers, not conditions"),
    (when("M ^% 0"), "division by zero"),
    (when("M > ^1e999"), "is outside 64 bits"),
    (when("(" * 32 + "^" + "(" * 5000), "nest deeper than the limit of 32"),
    (when("M" + "+M" * 200 + "^" + "+M" * 5000), "more operators than the limit of 200"),
]


@pytest.mark.parametrize(("marked", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_a_located_error(generate, marked, message):
    before, _, after = marked.partition("^")
    line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
    outcome, files = generate(before + after)
    [found] = outcome.messages
    assert found.startswith(f"h.yaml:{line}:{column}: error: ")
    assert message in found
    assert (outcome.status, files) == (1, {})


def test_all_mistakes_are_reported_in_one_run(generate):
    outcome, _ = generate(rows("device: tpu, when: M =, configs: [{B: 1}, {}]", "dtype: f16, configs: [{A: 1}]"), "7")
    assert len(outcome.messages) == 6


def test_heuristics_add_two_files_that_a_comment_leaves_alone(generate):
    _, plain = generate()
    _, first = generate(with_kernel("{CPU: k}"))
    assert first.keys() - plain.keys() == {"heuristics.h", "RegisterHeuristics.cpp"}
    assert not any("euristic" in text for text in plain.values())
    assert generate("# a comment\n\n" + with_kernel("{CPU: k}"))[1] == first


def test_files_add_up_in_order(generate):
    outcome, files = generate(rows("when: M == 3, configs: [{A: 3}]"), with_kernel("{CPU: k}"))
    assert outcome.err == ""
    assert files["heuristics.h"].index("k<DTypes..., Constants..., 3>") < files["heuristics.h"].index(
        "k<DTypes..., Constants..., 1>"
    )


@pytest.mark.parametrize(("gpu", "kept"), [("none", []), ("cuda", ["7001"]), ("rocm", ["7002"])])
def test_only_the_builds_vendor_has_rows_and_instances(generate, gpu, kept):
    _, files = generate((TILES / "heuristics.yaml").read_text(), gpu=gpu)
    for name in ("heuristics.h", "RegisterHeuristics.cpp"):
        assert [size for size in ("7001", "7002") if size in files[name]] == kept


@pytest.mark.parametrize(
    ("kernel", "gpu", "built"),
    [
        ("{CUDA: one}", "rocm", ["one"]),
        ("{CUDA: one, ROCM: two}", "cuda", ["one"]),
        ("{CUDA: one, ROCM: two}", "rocm", ["two"]),
        ("{CUDA: one, ROCM: null}", "rocm", []),
    ],
)
def test_rocm_may_replace_the_cuda_kernel(generate, kernel, gpu, built):
    header = generate(with_kernel(kernel), gpu=gpu)[1]["heuristics.h"]
    assert [name for name in ("one", "two") if f"{name}<DTypes..., Constants..., 1>" in header] == built


def test_odd_but_valid_files_compile(generate):
    odd = """
        - {template: 'quo"te??/', heuristics: []}
        - template: "h\\u00e9"
          params: [text, whole, real]
          heuristics:
            - {when: true, configs: [{text: "a\\\\\\n\\"", whole: -9223372036854775808, real: -1e-3}]}
        - {template: gone, params: A, kernel: {CUDA: k, ROCM: null}, heuristics: [{gpu: cuda, configs: [{A: 1}]}]}
    """
    assert generate(odd, gpu="rocm")[0].err == ""
    user = """
        #include "out/RegisterHeuristics.cpp"
        template <int A> void k(int) {}
        OPMUX_INSTANTIATE(k);
        void call() { run_k(opmux::KernelInputs({}), "op", 1); }
    """
    write_files(".", {"user.cpp": user})
    flags = "-std=c++17", "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    run("c++", *flags, "-Iout", f"-I{ROOT / 'csrc/include'}", "user.cpp")
