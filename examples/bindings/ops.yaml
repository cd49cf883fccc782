- func: correlate(Tensor x, Tensor taps, int block=1024) -> Tensor
  doc: The dot product of `taps` with each window of `x`, computed for `block` windows at a time.
  tensors:
    x: {dtype: float32, shape: [N], contiguous: true}
    taps: {dtype: float32, shape: [K], contiguous: true}
    return: {dtype: float32, shape: [N - K + 1]}
  require: [K <= N, block > 0]
  dispatch: {CPU: correlate_cpu}
