# One operator for each behaviour of GPU kernels.
- func: flavour(Tensor x) -> str
  dispatch: {CPU: flavour_cpu, CUDA: flavour_cuda, ROCM: flavour_rocm}

- func: nvidia_only(Tensor x) -> Tensor
  dispatch: {CPU: nvidia_only_cpu, CUDA: nvidia_only_gpu, ROCM: null}

- func: generation(Tensor x) -> str
  doc: On the stand-in, the first GPU is sm_80 or gfx908, and the second is sm_90 or gfx90a.
  dispatch: {CUDA: {">=sm_90, gfx90a": generation_new, default: generation_old}}

- func: describe(Tensor x) -> (str architecture, int cores, int warp_size)
  dispatch: {CUDA: describe_gpu}

- func: stream_number(Tensor x) -> int
  doc: The stream that a launch would get. x is on the CPU, so that a library with no GPU arrays can ask too.
  dispatch: {CPU: stream_number}

- func: halve(Tensor x) -> Tensor
  doc: For float16 and bfloat16. It goes through a temporary.
  dispatch: {CUDA: halve_gpu}

- func: lane_sums(Tensor(a!) out) -> ()
  doc: Each lane of one warp writes the sum of all lanes' numbers.
  dispatch: {CUDA: lane_sums_gpu}

- func: refuse(Tensor! x) -> ()
  dispatch: {CUDA: refuse_gpu}

- func: oversized_launch(Tensor x) -> Tensor
  dispatch: {CUDA: oversized_launch_gpu}

- func: move(Tensor x, Device device) -> Tensor
  dispatch: {CompositeExplicitAutograd: move}

- func: first_of(Tensor[] items, Tensor? extra=None) -> Tensor
  dispatch: {CUDA: first_of_gpu}

- func: round_to(Tensor x, ScalarType dtype) -> Tensor
  doc: Converts float32 to a narrow type and back.
  dtypes: {dtype: [float16, bfloat16, float8_e4m3fn, float8_e5m2]}
  tensors:
    x: &floats {dtype: float32, shape: [N], contiguous: true}
    return: *floats
  dispatch: {CUDA: round_to_gpu}

- func: transposed(Tensor x) -> Tensor
  doc: One block copies each row of a float32 matrix, through accessors.
  dispatch: {CUDA: transposed_gpu}
