# The kernel is empty. The wrapper still checks that `out` is writable and overlaps neither input.
- func: nothing(Tensor a, Tensor b, Tensor! out) -> ()
  dispatch: {CPU: nothing_cpu}

# The operator that each peer binds too.
- func: add.out(Tensor a, Tensor b, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  tensors:
    a: &vector {dtype: float32, shape: [N], contiguous: true}
    b: *vector
    out: *vector
  dispatch: {CPU: add_cpu}
- func: add(Tensor a, Tensor b) -> Tensor
  structured_delegate: add.out
