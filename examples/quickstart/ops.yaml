# Unstructured: the kernel does everything.
- func: scale(Tensor x, float factor=2.0) -> Tensor
  doc: Multiplies each element by a factor.
  tensors:  # optional: checks, and a shape rule for torch.compile
    x: {dtype: float32, shape: [...]}
    return: {dtype: float32, shape: [...]}
  backward: {x: "scale(grad, factor)"}  # optional: the gradient, for torch and JAX
  dispatch: {CPU: scale_cpu}

# Structured: one shape function and one kernel per backend serve all three forms.
- func: add.out(Tensor self, Tensor other, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  tags: pointwise
  dispatch: {CPU: add_cpu, CUDA: add_gpu}
- func: add(Tensor self, Tensor other) -> Tensor
  doc: The sum of two float32 vectors.
  structured_delegate: add.out
- func: add_(Tensor(a!) self, Tensor other) -> Tensor(a!)
  structured_delegate: add.out
