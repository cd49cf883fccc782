"""Generates text greedily with a Llama that runs this example's kernels, and times it beside the unmodified model."""

import argparse
import itertools
import sys
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial

import llama
import llm
import torch
from transformers import AutoTokenizer, DynamicCache, LlamaForCausalLM, PreTrainedTokenizerBase

import opmux.torch


@torch.inference_mode()
def unmodified_tokens(model: LlamaForCausalLM, prompt: list[int], count: int) -> Iterator[int]:
    """Not `model.generate`, which would add its own overhead and the checkpoint's sampling settings."""
    cache, tokens = DynamicCache(config=model.config), prompt
    for _ in range(count):
        logits = model(torch.tensor([tokens], device=model.device), cache=cache, logits_to_keep=1).logits
        tokens = [int(logits.argmax())]
        yield tokens[0]


@torch.inference_mode()
def fused_tokens(
    model: llama.FusedLlama, prompt: list[int], count: int, decode: Callable[..., torch.Tensor] | None = None
) -> Iterator[int]:
    """The model reads the prompt. Each later step goes to `decode` if that is given, such as the compiled model."""
    cache, device = model.new_cache(len(prompt) + count), model.embeddings.device
    step, tokens, start = model, prompt, 0
    for end in range(len(prompt), len(prompt) + count):
        logits = step(torch.tensor(tokens, device=device), torch.arange(start, end, device=device), cache)
        step, tokens, start = model if decode is None else decode, [int(logits.argmax())], end
        yield tokens[0]


def timed(generate: Callable[[], Iterator[int]], stop: Collection[int]) -> tuple[list[int], float]:
    """The tokens up to the first one in `stop`, and the seconds that they took, the prompt included."""
    list(itertools.islice(generate(), 2))  # Warms up both kinds of step, and compiles.
    tokens, start = [], time.perf_counter()
    for token in generate():
        tokens.append(token)
        if token in stop:
            break
    return tokens, time.perf_counter() - start


def encode(tokenizer: PreTrainedTokenizerBase, text: str) -> list[int]:
    """A chat model gets the text as a user's message."""
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": text}]
        return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    return tokenizer.encode(text)


def agreement(tokens: list[int], expected: list[int]) -> str:
    for number, (ours, theirs) in enumerate(itertools.zip_longest(tokens, expected), 1):
        if ours != theirs:
            return f"differs from token {number} on"
    return "the same tokens"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=llama.DEFAULT_MODEL, help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--prompt", default="Explain why the sky is blue.")
    parser.add_argument("--tokens", type=int, default=64, help="the most tokens to generate")
    parser.add_argument("--dtype", choices=llama.DTYPES, default="float32")
    parser.add_argument("--compile", action="store_true", help="also time the decoding step under torch.compile")
    options = parser.parse_args()
    if options.tokens < 1:
        parser.error("--tokens must be at least 1")
    return options


def main() -> None:
    options = parse_options()
    opmux.torch.register(llm)
    try:
        original = llama.load(options.model, llama.DTYPES[options.dtype])
        fused = llama.FusedLlama(original)
        tokenizer = AutoTokenizer.from_pretrained(options.model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot run {options.model}: {error}")
    if not (prompt := encode(tokenizer, options.prompt)):
        sys.exit("the prompt has no tokens")
    stop = original.generation_config.eos_token_id
    stop = stop if isinstance(stop, list) else [stop]

    runs = {"opmux": partial(fused_tokens, fused, prompt, options.tokens)}
    if options.compile:
        runs["opmux, compiled"] = partial(runs["opmux"], torch.compile(fused, fullgraph=True))
    expected, seconds = timed(partial(unmodified_tokens, original, prompt, options.tokens), stop)
    results = {name: timed(generate, stop) for name, generate in runs.items()}

    print(tokenizer.decode(results["opmux"][0], skip_special_tokens=True), end="\n\n")
    print(f"{'unmodified':16}{len(expected) / seconds:8.1f} tokens/s")
    for name, (tokens, seconds) in results.items():
        print(f"{name:16}{len(tokens) / seconds:8.1f} tokens/s, {agreement(tokens, expected)}")


if __name__ == "__main__":
    main()
