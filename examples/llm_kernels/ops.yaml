- func: silu_and_mul(Tensor! out, Tensor x) -> ()
  doc: out = silu(x[..., :D]) * x[..., D:]
  dtypes: &floats {T: [float32, float16, bfloat16]}
  tensors:
    x:   {dtype: T, shape: [..., 2*D], contiguous: true}
    out: {dtype: T, shape: [..., D], contiguous: true}
  dispatch: {CPU: silu_and_mul_cpu, CUDA: silu_and_mul_gpu}

- func: fused_add_rms_norm(Tensor! x, Tensor! residual, Tensor weight, float epsilon=1e-6) -> ()
  doc: residual += x, and then x = rms_norm(residual) * weight.
  dtypes: *floats
  tensors:
    x:        {dtype: T, shape: [..., D], contiguous: true}
    residual: {dtype: T, shape: [..., D], contiguous: true}
    weight:   {dtype: T, shape: [D], contiguous: true}
  dispatch: {CPU: fused_add_rms_norm_cpu, CUDA: fused_add_rms_norm_gpu}

- func: rotary_embedding(Tensor positions, Tensor! query, Tensor!? key=None, float base=10000, Tensor? frequencies=None) -> ()
  doc: |
    Turns the pair (i, i + D) of each head by the angle position * base ** (-i / D).
    With frequencies, the angle is position * frequencies[i] and base is ignored, which serves scaled rotary embeddings.
    query and key may have any strides, and so may be slices of one buffer.
  dtypes: *floats
  tensors:
    positions:   {dtype: int64, shape: [Tokens], contiguous: true}
    query:       {dtype: T, shape: [Tokens, QueryHeads, 2*D]}
    key:         {dtype: T, shape: [Tokens, KeyHeads, 2*D]}
    frequencies: {dtype: float32, shape: [D], contiguous: true}
  dispatch: {CPU: rotary_embedding_cpu, CUDA: rotary_embedding_gpu}
