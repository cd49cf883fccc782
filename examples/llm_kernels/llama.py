"""A Llama of `transformers`, with this example's kernels for its norms, activations and rotary embedding.

`FusedLlama` reads the weights of a loaded model and leaves that model as it was. The kernels want the layout that
inference servers use: one projection for query, key and value, one for gate and up, and a residual that travels beside
the hidden state, so that each norm can add the two. Matrix products and attention remain torch's.
"""

import llm
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoConfig, LlamaForCausalLM, PreTrainedConfig

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# The others, "dynamic" and "longrope", change their frequencies as the text grows.
FIXED_ROPE_TYPES = ("default", "linear", "llama3", "yarn")

# For each layer, keys and values of the shape [1, heads, capacity, head size].
Cache = list[tuple[Tensor, Tensor]]


class UnsupportedModelError(ValueError):
    """`FusedLlama` would not compute what this model does."""


def check_config(config: PreTrainedConfig) -> None:
    if config.model_type != "llama":
        raise UnsupportedModelError(f"model_type is {config.model_type!r}, and only 'llama' is supported")
    if config.hidden_act not in ("silu", "swish"):
        raise UnsupportedModelError(f"hidden_act is {config.hidden_act!r}, and the activation kernel computes 'silu'")
    if (rope_type := config.rope_parameters["rope_type"]) not in FIXED_ROPE_TYPES:
        raise UnsupportedModelError(f"rope_type is {rope_type!r}, which is not one of {', '.join(FIXED_ROPE_TYPES)}")
    if getattr(config, "quantization_config", None):
        raise UnsupportedModelError("quantization_config is set, and the projections need plain weights")
    for name in ("sliding_window", "attention_chunk_size"):
        if getattr(config, name, None) is not None:
            raise UnsupportedModelError(f"{name} is set, and attention here covers all earlier tokens")
    if not getattr(config, "is_causal", True):
        raise UnsupportedModelError("is_causal is false, and attention here covers only earlier tokens")


def load(name: str, dtype: torch.dtype = torch.float32) -> LlamaForCausalLM:
    """The unmodified model, from the hub or a folder. Its configuration is checked before its weights are read."""
    check_config(AutoConfig.from_pretrained(name, trust_remote_code=False))
    model, report = LlamaForCausalLM.from_pretrained(name, dtype=dtype, output_loading_info=True)
    if missing := sorted(report["missing_keys"]):  # transformers fills these with random numbers.
        raise UnsupportedModelError(f"the checkpoint has no {missing[0]}")
    return model


def frozen(*parts: Tensor) -> nn.Parameter:
    """The parts one after another, without gradients. A single part is shared and not copied."""
    return nn.Parameter((torch.cat(parts) if len(parts) > 1 else parts[0]).detach(), requires_grad=False)


class Projection(nn.Module):
    """Linear layers of one input as one matrix product, with their outputs side by side."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        for layer in layers:
            # Adapters and quantised layers have a `weight` too, which is not all that they compute with.
            if type(layer) is not nn.Linear:
                raise UnsupportedModelError(f"a projection has the type {type(layer).__name__}, not torch.nn.Linear")
        self.weight = frozen(*(layer.weight for layer in layers))
        self.bias = None if layers[0].bias is None else frozen(*(layer.bias for layer in layers))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)


class AddAndNorm(nn.Module):
    """Adds `x` to `residual`, and overwrites `x` with the normalised sum."""

    def __init__(self, norm: nn.Module) -> None:
        super().__init__()
        self.weight = frozen(norm.weight)
        self.epsilon = float(norm.variance_epsilon)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        llm.fused_add_rms_norm(x, residual, self.weight, self.epsilon)
        return x


class FeedForward(nn.Module):
    def __init__(self, mlp: nn.Module) -> None:
        super().__init__()
        self.gate_and_up = Projection(mlp.gate_proj, mlp.up_proj)
        self.down = Projection(mlp.down_proj)

    def forward(self, x: Tensor) -> Tensor:
        gated = x.new_empty(x.shape[0], self.down.weight.shape[1])
        llm.silu_and_mul(gated, self.gate_and_up(x))
        return self.down(gated)


class Attention(nn.Module):
    def __init__(self, attention: nn.Module, rotary: nn.Module) -> None:
        super().__init__()
        self.query_key_value = Projection(attention.q_proj, attention.k_proj, attention.v_proj)
        self.output = Projection(attention.o_proj)
        self.frequencies = frozen(rotary.inv_freq.float())
        self.query_heads = attention.config.num_attention_heads
        self.key_heads = attention.config.num_key_value_heads
        self.head_size = attention.head_dim
        # YaRN multiplies both query and key by a factor. That is the same as multiplying the scores by its square.
        self.scale = float(attention.scaling * rotary.attention_scaling**2)

    def forward(self, x: Tensor, positions: Tensor, cache: tuple[Tensor, Tensor] | None, mask: Tensor | None) -> Tensor:
        heads = self.query_key_value(x).unflatten(1, (-1, self.head_size))
        parts = heads.split([self.query_heads, self.key_heads, self.key_heads], 1)
        llm.rotary_embedding(positions, parts[0], parts[1], frequencies=self.frequencies)
        query, key, value = (part.transpose(0, 1)[None] for part in parts)
        if cache is not None:
            cache[0][:, :, positions] = key
            cache[1][:, :, positions] = value
            key, value = cache
        attended = functional.scaled_dot_product_attention(
            query, key, value, mask, is_causal=mask is None, scale=self.scale, enable_gqa=True
        )
        return self.output(attended[0].transpose(0, 1).flatten(1))


class Layer(nn.Module):
    def __init__(self, layer: nn.Module, rotary: nn.Module) -> None:
        super().__init__()
        self.attention_norm = AddAndNorm(layer.input_layernorm)
        self.attention = Attention(layer.self_attn, rotary)
        self.feed_forward_norm = AddAndNorm(layer.post_attention_layernorm)
        self.feed_forward = FeedForward(layer.mlp)


class FusedLlama(nn.Module):
    """For inference on one sequence. Call `opmux.torch.register(llm)` before compiling or exporting it."""

    def __init__(self, original: LlamaForCausalLM) -> None:
        super().__init__()
        check_config(original.config)
        body = original.model
        if type(body.embed_tokens) is not nn.Embedding:
            raise UnsupportedModelError(f"the embedding has the type {type(body.embed_tokens).__name__}")
        self.layers = nn.ModuleList(Layer(layer, body.rotary_emb) for layer in body.layers)
        self.norm = AddAndNorm(body.norm)
        self.head = Projection(original.lm_head)
        tied = body.embed_tokens.weight is original.lm_head.weight
        self.embeddings = self.head.weight if tied else frozen(body.embed_tokens.weight)

    def new_cache(self, capacity: int) -> Cache:
        """Room for `capacity` tokens. Its shapes never change, so one compiled graph serves every decoding step."""
        attention = self.layers[0].attention
        shape = (1, attention.key_heads, capacity, attention.head_size)
        return [(self.embeddings.new_zeros(shape), self.embeddings.new_zeros(shape)) for _ in self.layers]

    def forward(self, tokens: Tensor, positions: Tensor | None = None, cache: Cache | None = None) -> Tensor:
        """The logits of the token that follows the vector `tokens`.

        Alone, `tokens` are the whole text. With a cache they continue the text that it holds, at `positions`.
        """
        if (positions is None) != (cache is None):
            raise ValueError("positions and cache must be given together")
        if cache is None:
            positions, mask = torch.arange(tokens.shape[0], device=tokens.device), None
        else:
            mask = torch.arange(cache[0][0].shape[2], device=tokens.device) <= positions[:, None]
        x = functional.embedding(tokens, self.embeddings)
        residual = torch.zeros_like(x)
        for index, layer in enumerate(self.layers):
            x = layer.attention(layer.attention_norm(x, residual), positions, cache[index] if cache else None, mask)
            x = layer.feed_forward(layer.feed_forward_norm(x, residual))
        return self.head(self.norm(x, residual)[-1])
