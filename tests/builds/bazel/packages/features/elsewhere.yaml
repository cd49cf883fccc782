- func: widest_warp() -> int
  device_guard: False
  dispatch: {CUDA: widest_warp_gpu}
