"""A Llama with the kernels of examples/llm_kernels, against the unmodified model of transformers.

The model is a tiny random one, unless the variable OPMUX_TEST_MODEL gives a name on the hub or a folder.
"""

import functools
import importlib
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers
from torch._dynamo.testing import CompileCounterWithBackend

from support.building import ROOT, UNOPTIMISED, build, configure, run, write_files

EXAMPLE = ROOT / "examples/llm_kernels"
PROMPT = "Explain why the sky is blue."
COUNT = 12
TINY = {
    "vocab_size": 256,
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "rms_norm_eps": 1e-2,
    "eos_token_id": None,
}


def tiny_llama(**changes):
    """transformers starts norms at 1, biases at 0 and the rest near 0, where a wrong kernel would hardly show."""
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**TINY | changes)).eval()
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, mean=float("norm" in name), std=0.2)
    return model


def save_with_tokenizer(model, folder):
    """Each byte is a token."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({byte: token for token, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)


@torch.inference_mode()
def next_logits(model, tokens):
    return model(torch.tensor([tokens])).logits[0, -1]


def assert_same_logits(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-4)


def calls_in(model):
    layers = model.config.num_hidden_layers
    return {"llm::fused_add_rms_norm": 2 * layers + 1, "llm::silu_and_mul": layers, "llm::rotary_embedding": layers}


def import_example(name):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLE)
        return importlib.import_module(name)


@pytest.fixture(scope="module")
def llama(registered):
    return import_example("llama")


@pytest.fixture(scope="module")
def generate(registered):
    return import_example("generate")


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    return os.environ.get("OPMUX_TEST_MODEL") or save_with_tokenizer(tiny_llama(), tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def original(llama, name):
    return llama.load(name)


@pytest.fixture(scope="module")
def tokenizer(name):
    return transformers.AutoTokenizer.from_pretrained(name)


@pytest.fixture(scope="module")
def prompt(generate, tokenizer):
    return generate.encode(tokenizer, PROMPT)


@pytest.fixture(scope="module")
def expected(original, prompt):
    """From transformers' own loop, so that it shares no code with the example."""
    tokens = original.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=COUNT)[0, len(prompt) :].tolist()
    assert len(set(tokens)) > COUNT / 2, "a model that repeats itself would hide a wrong kernel"
    return tokens


def test_eager_gives_the_greedy_tokens(llama, generate, original, prompt, expected):
    assert list(generate.fused_tokens(llama.FusedLlama(original), prompt, len(expected))) == expected


def test_the_original_stays_as_it_was_and_only_the_copy_calls_the_operators(llama, original, prompt):
    def profiled(function, *arguments):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            logits = function(*arguments)
        return logits, Counter(event.name for event in profile.events() if event.name.startswith("llm::"))

    before = next_logits(original, prompt)
    with torch.inference_mode():
        fused, fused_calls = profiled(llama.FusedLlama(original), torch.tensor(prompt))
    after, original_calls = profiled(next_logits, original, prompt)
    assert_same_logits(fused, before)
    assert torch.equal(after, before)
    assert (fused_calls, original_calls) == (calls_in(original), {})


@pytest.mark.slow
def test_inductor_gives_the_greedy_tokens(llama, original, prompt, expected):
    """The prompt too goes in one token at a time, so that one compiled graph computes everything."""
    fused, counter = llama.FusedLlama(original), CompileCounterWithBackend("inductor")
    compiled = torch.compile(fused, backend=counter, fullgraph=True)
    text, cache = list(prompt), fused.new_cache(len(prompt + expected))
    for position in range(len(prompt + expected) - 1):
        logits = compiled(torch.tensor([text[position]]), torch.tensor([position]), cache)
        if position == len(text) - 1:
            text.append(int(logits.argmax()))
    assert text == prompt + expected
    assert counter.frame_count == 1
    targets = [node.target for node in counter.graphs[0].graph.nodes]
    assert Counter(target.name() for target in targets if getattr(target, "namespace", "") == "llm") == calls_in(
        original
    )


@pytest.mark.slow
def test_one_compilation_reads_prompts_of_any_length_into_the_cache(llama):
    original, counter = tiny_llama(), CompileCounterWithBackend("inductor")
    fused = llama.FusedLlama(original)
    compiled = torch.compile(fused, backend=counter, fullgraph=True)
    text, cache = torch.arange(100, 121), fused.new_cache(30)
    for start, end in ((0, 5), (5, 14), (14, 21)):
        inputs = text[start:end].clone(), torch.arange(start, end)
        for vector in inputs:
            torch._dynamo.mark_dynamic(vector, 0)
        assert_same_logits(compiled(*inputs, cache), next_logits(original, text[:end].tolist()))
    assert counter.frame_count == 1


def rope(kind, **parameters):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 500.0, "factor": 4.0, **parameters}}


VARIANTS = {
    "biases": {"attention_bias": True, "mlp_bias": True},
    "tied": {"tie_word_embeddings": True},
    "wide heads": {"head_dim": 20},
    "ungrouped": {"num_key_value_heads": 4},
    "linear": rope("linear"),
    "llama3": rope("llama3", low_freq_factor=1.0, high_freq_factor=4.0, original_max_position_embeddings=32),
    "yarn": rope("yarn", original_max_position_embeddings=32),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_llamas_with_and_without_a_cache(llama, variant, tmp_path):
    original, text = tiny_llama(**VARIANTS[variant]), torch.arange(40, 100)
    original.save_pretrained(tmp_path)
    fused, expected = llama.FusedLlama(llama.load(str(tmp_path))), next_logits(original, text.tolist())
    assert_same_logits(fused(text), expected)
    cache = fused.new_cache(70)
    for positions in torch.arange(60).split([50, 9, 1]):
        logits = fused(text[positions], positions, cache)
    assert_same_logits(logits, expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_narrow_floats_are_as_accurate_as_the_unmodified_model(llama, dtype, tmp_path):
    """The kernels round once where transformers rounds each step, so both are compared with float32."""
    tiny_llama().to(dtype).save_pretrained(tmp_path)
    narrow, text = llama.load(str(tmp_path), dtype), list(range(40, 100))
    exact, logits = next_logits(llama.load(str(tmp_path)), text), llama.FusedLlama(narrow)(torch.tensor(text))
    assert logits.dtype == dtype
    assert (logits - exact).norm() < 2 * (next_logits(narrow, text) - exact).norm()


LONG_FACTORS = {"short_factor": [1.0] * 6, "long_factor": [2.0] * 6, "original_max_position_embeddings": 32}
REFUSED = {
    "model_type is 'mistral'": transformers.MistralConfig(**TINY),
    "hidden_act is 'gelu'": transformers.LlamaConfig(**TINY, hidden_act="gelu"),
    "rope_type is 'dynamic'": transformers.LlamaConfig(**TINY, **rope("dynamic")),
    "rope_type is 'longrope'": transformers.LlamaConfig(**TINY, **rope("longrope", **LONG_FACTORS)),
    "quantization_config is set": transformers.LlamaConfig(**TINY, quantization_config={"quant_method": "gptq"}),
    "sliding_window is set": transformers.LlamaConfig(**TINY, sliding_window=8),
    "attention_chunk_size is set": transformers.LlamaConfig(**TINY, attention_chunk_size=8),
    "is_causal is false": transformers.LlamaConfig(**TINY, is_causal=False),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unsupported_model_is_refused_before_its_weights_are_read(llama, cause, tmp_path):
    REFUSED[cause].save_pretrained(tmp_path)
    with pytest.raises(llama.UnsupportedModelError, match=cause):
        llama.load(str(tmp_path))


def test_a_checkpoint_without_a_head_is_refused(llama, tmp_path):
    tiny_llama().model.save_pretrained(tmp_path)
    with pytest.raises(llama.UnsupportedModelError, match=r"has no lm_head\.weight"):
        llama.load(str(tmp_path))


def test_a_replaced_projection_is_refused(llama):
    class Adapted(torch.nn.Linear):
        pass

    original = tiny_llama()
    original.model.layers[1].mlp.up_proj = Adapted(48, 80)
    with pytest.raises(llama.UnsupportedModelError, match="a projection has the type Adapted"):
        llama.FusedLlama(original)


def test_a_full_cache_is_refused(llama):
    fused = llama.FusedLlama(tiny_llama())
    with pytest.raises(IndexError, match="out of bounds"):
        fused(torch.arange(5), torch.arange(5), fused.new_cache(4))


def test_the_report_says_where_the_tokens_part(generate):
    assert generate.agreement([4, 5, 6], [4, 7, 6]) == "differs from token 2 on"
    assert generate.agreement([4, 5], [4, 5, 6]) == "differs from token 3 on"


def test_timing_stops_at_the_end_of_the_text(generate):
    assert generate.timed(lambda: iter([4, 5, 6, 7]), stop=[9, 6])[0] == [4, 5, 6]


def run_script(built, script, *arguments, **options):
    folders = os.pathsep.join(filter(None, [str(built / "lib"), os.environ.get("PYTHONPATH")]))
    return run(sys.executable, EXAMPLE / script, *arguments, PYTHONPATH=folders, **options)


def rows(*names):
    return r"unmodified +[\d.]+ tokens/s\n" + "".join(rf"{name} +[\d.]+ tokens/s, the same tokens\n" for name in names)


def test_the_command_prints_the_text_and_both_speeds(built, name, tokenizer, expected):
    printed = run_script(built, "generate.py", "--model", name, "--prompt", PROMPT, "--tokens", COUNT).stdout
    text, _, speeds = printed.rpartition("\n\n")
    assert text == tokenizer.decode(expected, skip_special_tokens=True)
    assert re.fullmatch(rows("opmux"), speeds)


@pytest.mark.slow
def test_the_command_compiles(generate, tmp_path, monkeypatch, capsys):
    folder = save_with_tokenizer(tiny_llama(), tmp_path)
    monkeypatch.setattr(sys, "argv", ["generate.py", "--model", folder, "--tokens", "6", "--compile"])
    counter = CompileCounterWithBackend("inductor")
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=counter))
    generate.main()
    assert re.fullmatch(rows("opmux", "opmux, compiled"), capsys.readouterr().out.rpartition("\n\n")[2])
    assert counter.frame_count == 1


def test_the_command_gives_the_cause_of_a_refusal(generate, tmp_path, monkeypatch):
    transformers.MistralConfig(**TINY).save_pretrained(tmp_path)
    monkeypatch.setattr(sys, "argv", ["generate.py", "--model", str(tmp_path)])
    with pytest.raises(SystemExit, match=r"cannot run .+: model_type is 'mistral'"):
        generate.main()


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Built against the installed opmux, so that the runtime is not compiled again."""
    folder = tmp_path_factory.mktemp("logits")
    project = f"""
        cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES CXX)
        find_package(opmux CONFIG REQUIRED)
        add_compile_options(-Wall -Wextra -Wpedantic -Werror)
        add_subdirectory("{EXAMPLE}" example)
    """
    write_files(folder, {"CMakeLists.txt": project})
    opmux_folder = run(sys.executable, "-m", "opmux", "--cmake-dir").stdout.strip()
    torch_folder = Path(torch.__file__).parent
    configure(folder, folder / "build", f"-Dopmux_DIR={opmux_folder}", f"-DLLM_TORCH_DIR={torch_folder}", UNOPTIMISED)
    build(folder / "build", "llm_logits")
    return folder / "build/example/llm_logits"


@pytest.mark.slow
def test_a_program_without_python_gives_the_logits(program, name, original, prompt, tmp_path, monkeypatch):
    package = tmp_path / "llama.pt2"
    monkeypatch.setattr(sys, "argv", ["export.py", str(package), "--model", name])
    import_example("export").main()

    for tokens, variables in ((prompt, {}), (prompt[:1], {"LD_DEBUG": "files"})):
        done = run(program, package, *tokens, **variables)
        assert_same_logits(torch.tensor(list(map(float, done.stdout.split()))), next_logits(original, tokens))
    loaded = set(re.findall(r"calling init: .*/(.+)", done.stderr))
    assert "libtorch_cpu.so" in loaded
    assert not [library for library in loaded if "python" in library]

    for token in (-1, original.config.vocab_size, "1x"):
        assert f"'{token}' is not a token" in run(program, package, token, status=1).stderr
    assert "llm_logits: " in run(program, tmp_path / "absent.pt2", 1, status=1).stderr
    package.unlink()  # It holds all of the weights, and pytest keeps the folders of its last runs.
