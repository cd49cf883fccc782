- func: add_out(Tensor a, Tensor b, Tensor! out) -> ()
  tensors:
    a: &vector {dtype: float32, shape: [N], contiguous: true}
    b: *vector
    out: *vector
  dispatch: {CUDA: add_out_gpu}

- func: add(Tensor a, Tensor b) -> Tensor
  tensors: {a: *vector, b: *vector, return: *vector}
  dispatch: {CUDA: add_gpu}

- func: bare_launches(Tensor a, Tensor b, Tensor! out, int count) -> ()
  doc: Launches the kernel `count` times, with nothing in between.
  tensors: {a: *vector, b: *vector, out: *vector}
  dispatch: {CUDA: bare_launches_gpu}
