- func: rotate_(Tensor(a!) self) -> Tensor(a!)
  doc: Moves the first element of a contiguous vector to its end. Of any other, it only launches the kernel.
  dispatch: {CUDA: rotate_gpu}
