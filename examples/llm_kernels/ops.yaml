# Every check and every switch of this library is declared here. A kernel gets only calls that fit its declaration.

# `strides: [..., 1]` asks only that each row is contiguous, so a tensor may be a slice of a wider buffer.
- func: silu_and_mul(Tensor! out, Tensor x) -> ()
  doc: out = silu(x[..., :D]) * x[..., D:]
  dtypes: &floats {T: [float32, float16, bfloat16]}
  tensors:
    x:   {dtype: T, shape: [..., 2*D], strides: [..., 1]}
    out: {dtype: T, shape: [..., D], strides: [..., 1]}
  dispatch: {CPU: silu_and_mul_cpu, CUDA: silu_and_mul_gpu}

- func: fused_add_rms_norm(Tensor! x, Tensor! residual, Tensor weight, float epsilon=1e-6) -> ()
  doc: residual += x, and then x = rms_norm(residual) * weight.
  dtypes: *floats
  tensors:
    x:        {dtype: T, shape: [..., D], strides: [..., 1]}
    residual: {dtype: T, shape: [..., D], strides: [..., 1]}
    weight:   {dtype: T, shape: [D], contiguous: copy}
  dispatch: {CPU: fused_add_rms_norm_cpu, CUDA: fused_add_rms_norm_gpu}

# For training. From `backward` come torch's autograd formula and JAX's VJP.
- func: rms_norm(Tensor x, Tensor weight, float epsilon=1e-6) -> Tensor
  doc: x / sqrt(mean(x * x) + epsilon) * weight, along the last dimension.
  dtypes: &trainable {T: [float64, float32, float16, bfloat16]}
  tensors:
    x:      &rows {dtype: T, shape: [..., D], contiguous: copy}
    weight: &weight {dtype: T, shape: [D], contiguous: copy}
    return: {dtype: T, shape: [..., D]}
  backward: {"x, weight": "rms_norm_backward(grad, x, weight, epsilon)"}
  dispatch: {CPU: rms_norm_cpu, CUDA: rms_norm_gpu}

- func: rms_norm_backward(Tensor grad_y, Tensor x, Tensor weight, float epsilon) -> (Tensor grad_x, Tensor grad_weight)
  dtypes: *trainable
  tensors:
    grad_y:      *rows
    x:           *rows
    weight:      *weight
    grad_x:      {dtype: T, shape: [..., D]}
    grad_weight: {dtype: T, shape: [D]}
  dispatch: {CPU: rms_norm_backward_cpu, CUDA: rms_norm_backward_gpu}

- func: rotary_embedding(Tensor positions, Tensor! query, Tensor!? key=None, float base=10000, Tensor? frequencies=None) -> ()
  doc: |
    Turns the pair (i, i + D) of each head by the angle position * base ** (-i / D).
    With frequencies, the angle is position * frequencies[i] and base is ignored, which serves scaled rotary embeddings.
    query and key may have any strides, and so may be slices of one buffer. A position is no index, and may be any number.
  dtypes: *floats
  tensors:
    positions:   {dtype: int64, shape: [Tokens]}
    query:       {dtype: T, shape: [Tokens, QueryHeads, 2*D]}
    key:         {dtype: T, shape: [Tokens, KeyHeads, 2*D]}
    frequencies: {dtype: float32, shape: [D], contiguous: copy}
  dispatch: {CPU: rotary_embedding_cpu, CUDA: rotary_embedding_gpu}

# The kernels of a structured operator fill outputs that opmux provides, and so serve both of its forms.
- func: >-
    paged_attention.out(Tensor query, Tensor key_cache, Tensor value_cache, Tensor block_tables, Tensor lengths,
    float scale, str cache_dtype="auto", float key_scale=1, float value_scale=1, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  doc: &paged_attention |
    One decoding step: softmax(scale * query @ keys.T) @ values, over the first lengths[s] tokens of each sequence s.
    Token t is in slot t % BlockSize of block block_tables[s, t // BlockSize]. Neighbouring query heads share a key head.
    The caches have the dtype of query, or float8_e4m3fn if cache_dtype is "fp8". What they hold is multiplied by
    key_scale and value_scale. A sequence of length 0 gives zeros.

    Nothing checks the numbers in lengths and block_tables, since on a GPU that would wait for the stream. The caller
    must guarantee the following for each sequence, or the kernel reads outside the tensors:
    - 0 <= lengths[s] <= TableSize * BlockSize.
    - Each of the first cdiv(lengths[s], BlockSize) numbers in block_tables[s] is at least 0 and less than Blocks.
    Later numbers, and slots that hold no token, are never read.
  dtypes: *floats
  # Each combination is compiled, so list only the sizes that matter. One instance serves all the others.
  constants: {HeadSize: [64, 128, other], BlockSize: [16, other], cache_dtype: [auto, fp8]}
  tensors:
    query:        {dtype: T, shape: [Sequences, QueryHeads, HeadSize], strides: [..., 1]}
    key_cache:    &cache {shape: [Blocks, BlockSize, KeyHeads, HeadSize], strides: [..., 1]}
    value_cache:  *cache
    block_tables: {dtype: int32, shape: [Sequences, TableSize]}
    lengths:      {dtype: int32, shape: [Sequences]}
    out:          {dtype: T, shape: [Sequences, QueryHeads, HeadSize], strides: [..., 1]}
  require:
    - {that: KeyHeads > 0 and QueryHeads % KeyHeads == 0, else: each key head must serve equally many query heads}
    - HeadSize <= 256  # kMaxHeadSize in attention.h
    - key_cache.dtype == (float8_e4m3fn if cache_dtype == "fp8" else T)
    - value_cache.dtype == key_cache.dtype
    # This names only a dtype and a constant, so the instances that it refuses are not compiled.
    - {that: cache_dtype == "auto" or T != float32, else: an fp8 cache needs a query of 16 bits}
  dispatch: {CPU: paged_attention_cpu, CUDA: paged_attention_gpu}

- func: >-
    paged_attention(Tensor query, Tensor key_cache, Tensor value_cache, Tensor block_tables, Tensor lengths,
    float scale, str cache_dtype="auto", float key_scale=1, float value_scale=1) -> Tensor
  structured_delegate: paged_attention.out
  doc: *paged_attention

# The kernel decides the size Kept. It gets outputs of the greatest size, and returns how much of them it filled.
- func: top_k.out(Tensor logits, SymInt k, float min_p=0, *, Tensor(a!) values, Tensor(b!) tokens) -> (Tensor(a!), Tensor(b!))
  structured: True
  doc: &top_k |
    The k greatest logits and their tokens, without those that are less than min_p times as likely as the best.
    The greatest comes first, and of equal ones the lowest token. A logit of -inf or NaN is never kept.
    On a GPU the call waits for the stream to learn the size, and so cannot be captured in a graph.
  dtypes: *floats
  data_dependent: {Kept: "min(k, Vocabulary)"}
  tensors:
    logits: {dtype: T, shape: [Vocabulary]}
    values: {dtype: T, shape: [Kept]}
    tokens: {dtype: int64, shape: [Kept]}
  require: [k >= 0, 0 <= min_p <= 1]
  dispatch: {CPU: top_k_cpu, CUDA: top_k_gpu}

- func: top_k(Tensor logits, SymInt k, float min_p=0) -> (Tensor values, Tensor tokens)
  structured_delegate: top_k.out
  doc: *top_k
