- func: total.out(Tensor self, int dim=-1, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  precomputed: [dim -> int axis]
  dispatch: {CPU: total_cpu}
- func: total(Tensor self, int dim=-1) -> Tensor
  doc: The sums of a matrix along one dimension.
  structured_delegate: total.out

- func: fill_(Tensor(a!) self, float value=1.5) -> Tensor(a!)
  autogen: fill
  dispatch: {CPU: fill_cpu}

- func: pairs(Tensor x) -> Tensor
  dtypes: {T: [float32, float64]}
  tensors:
    x: {dtype: T, shape: [..., 2*N], contiguous: true}
    return: {dtype: T, shape: [..., N, 2]}
  dispatch: {CPU: pairs_cpu}

- func: unselected(Tensor self) -> Tensor
  dispatch: {CPU: unselected_cpu}
