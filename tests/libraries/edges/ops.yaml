# Views, and results in memory that is not theirs alone.
- func: first(Tensor(a) x, int n) -> Tensor(a)
- func: bits(Tensor(a) x) -> Tensor(a)
- func: twins(Tensor x) -> (Tensor, Tensor)
  tensors:
    x: &vector {dtype: float32, shape: [N]}
- func: tail(Tensor x) -> Tensor
- func: made_on_a_thread(Tensor x) -> Tensor
- func: table(Tensor like) -> Tensor
  doc: The same four ones each time, in memory that the kernel keeps.
  tensors:
    return: {dtype: float32, shape: [4]}

# Writes.
- func: write_then_fail(Tensor! x) -> ()
- func: add_into(Tensor! y, Tensor x) -> ()
  tensors: {x: *vector, y: *vector}
- func: aligned(Tensor x) -> Tensor
  tensors:
    x: &aligned {dtype: float32, shape: [N], align: 16}
    return: *vector
- func: negate_aligned(Tensor! x) -> ()
  tensors: {x: *aligned}

# Effects that torch cannot see.
- func: count.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  doc: Fills the result with the number of calls of count and tick so far.
  structured: True
  tags: [nondeterministic_seeded, cudagraph_unsafe, inplace_view, out_variant, mine]
  tensors: {x: *vector, out: *vector}
  dispatch: {CPU: count_cpu}
- func: count(Tensor x) -> Tensor
  structured_delegate: count.out
- func: tick(Tensor x) -> ()

# Each result shows the overload that ran, and the value that it got.
- func: show.dtype(Tensor x, ScalarType dtype) -> Tensor
  tensors: &report {return: {dtype: int64, shape: [3]}}
- func: show.device(Tensor x, Device device) -> Tensor
  tensors: *report
- func: show.float(Tensor x, float number=0.0, *, int more=0) -> Tensor
  tensors: *report
- func: show.Scalar(Tensor x, Scalar number, *, bool as_scalar=True) -> Tensor
  tensors: *report
- func: show.sizes(Tensor x, SymInt[2] sizes, *, str? name=None) -> Tensor
  tensors: *report
- func: holds_gil(Tensor x) -> bool
  release_gil: False

# Devices.
- func: gather(Tensor x, Tensor index) -> Tensor
  tensors: {x: *vector, index: {device: cpu}, return: *vector}
  dispatch: {CPU: copy_first}
- func: anywhere(Tensor x, Tensor other) -> Tensor
  tensors: {x: *vector, return: *vector}
  dispatch: {CompositeExplicitAutograd: copy_first}
