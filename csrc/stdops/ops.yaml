- func: add(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: self + alpha * other, with broadcasting. Both have one dtype.
  structured_delegate: add.out
  backward: {self: grad, other: "stdops_backward::add(grad, alpha)"}
- func: add_(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> Tensor(a!)
  doc: Adds alpha * other to self, in place.
  structured_delegate: add.out
- func: add.out(Tensor self, Tensor other, *, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)
  structured: True
  structured_inherits: TensorIteratorBase
  tags: pointwise
  dtypes: &numbers {T: [float16, bfloat16, float32, float64, int32, int64]}
  tensors:
    self: {dtype: T}
    other: {dtype: T}
  dispatch: {CPU: add_cpu, CUDA: add_gpu}

- func: add.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor
  doc: self + alpha * other, for a number that suits the dtype of self.
  structured_delegate: add.Scalar_out
  backward: {self: grad}
- func: add_.Scalar(Tensor(a!) self, Scalar other, Scalar alpha=1) -> Tensor(a!)
  doc: Adds the number alpha * other to self, in place.
  structured_delegate: add.Scalar_out
- func: add.Scalar_out(Tensor self, Scalar other, Scalar alpha=1, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  tags: pointwise
  dtypes: *numbers
  tensors:
    self: {dtype: T}
  dispatch: {CPU: add_scalar_cpu, CUDA: add_scalar_gpu}

# alpha * self, for the formula of add. Its name is taken in the module, which so leaves it out.
- func: stdops_backward::add(Tensor self, Scalar alpha) -> Tensor
  tags: pointwise
  dtypes: {T: [float16, bfloat16, float32, float64]}
  tensors:
    self: {dtype: T, shape: [...]}
    return: {dtype: T, shape: [...]}
  backward: {self: "stdops_backward::add(grad, alpha)"}
  dispatch: {CPU: scale_cpu, CUDA: scale_gpu}

- func: mm(Tensor self, Tensor mat2) -> Tensor
  doc: The product of two matrices of one dtype.
  structured_delegate: mm.out
  backward: {self: "mm(grad, mat2.mT)", mat2: "mm(self.mT, grad)"}
- func: mm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    self: {dtype: T, shape: [M, K]}
    mat2: {dtype: T, shape: [K, N]}
    out: {dtype: T, shape: [M, N], contiguous: false}
  dispatch: {"CPU, CUDA": mm}

- func: mm.dtype(Tensor self, Tensor mat2, ScalarType out_dtype) -> Tensor
  doc: The same, with a float32 result from float16 or bfloat16 matrices.
  structured_delegate: mm.dtype_out
- func: mm.dtype_out(Tensor self, Tensor mat2, ScalarType out_dtype, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    self: {dtype: T, shape: [M, K]}
    mat2: {dtype: T, shape: [K, N]}
  dispatch: {"CPU, CUDA": mm_dtype}

- func: bmm(Tensor self, Tensor mat2) -> Tensor
  doc: The products of two batches of matrices of one dtype.
  structured_delegate: bmm.out
  backward: {self: "bmm(grad, mat2.mT)", mat2: "bmm(self.mT, grad)"}
- func: bmm.out(Tensor self, Tensor mat2, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    self: {dtype: T, shape: [B, M, K]}
    mat2: {dtype: T, shape: [B, K, N]}
    out: {dtype: T, shape: [B, M, N], contiguous: false}
  dispatch: {"CPU, CUDA": bmm}

- func: bmm.dtype(Tensor self, Tensor mat2, ScalarType out_dtype) -> Tensor
  doc: The same, with a float32 result from float16 or bfloat16 matrices.
  structured_delegate: bmm.dtype_out
- func: bmm.dtype_out(Tensor self, Tensor mat2, ScalarType out_dtype, *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    self: {dtype: T, shape: [B, M, K]}
    mat2: {dtype: T, shape: [B, K, N]}
  dispatch: {"CPU, CUDA": bmm_dtype}

- func: addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: beta * self + alpha * (mat1 @ mat2). self broadcasts, and is not read if beta is 0, nor the matrices if alpha is.
  structured_delegate: addmm.out
- func: addmm_(Tensor(a!) self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor(a!)
  doc: Sets self to beta * self + alpha * (mat1 @ mat2).
  structured_delegate: addmm.out
- func: addmm.out(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    self: {dtype: T}
    mat1: {dtype: T, shape: [M, K]}
    mat2: {dtype: T, shape: [K, N]}
  dispatch: {"CPU, CUDA": addmm}

- func: addmm.dtype(Tensor self, Tensor mat1, Tensor mat2, ScalarType out_dtype, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: The same, with a float32 result from float16 or bfloat16 matrices.
  structured_delegate: addmm.dtype_out
- func: addmm.dtype_out(Tensor self, Tensor mat1, Tensor mat2, ScalarType out_dtype, *, Scalar beta=1, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    mat1: {dtype: T, shape: [M, K]}
    mat2: {dtype: T, shape: [K, N]}
  dispatch: {"CPU, CUDA": addmm_dtype}

- func: baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: beta * self + alpha * (batch1 @ batch2). self broadcasts, and is not read if beta is 0, nor the matrices if alpha is.
  structured_delegate: baddbmm.out
- func: baddbmm_(Tensor(a!) self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor(a!)
  doc: Sets self to beta * self + alpha * (batch1 @ batch2).
  structured_delegate: baddbmm.out
- func: baddbmm.out(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    self: {dtype: T}
    batch1: {dtype: T, shape: [B, M, K]}
    batch2: {dtype: T, shape: [B, K, N]}
  dispatch: {"CPU, CUDA": baddbmm}

- func: baddbmm.dtype(Tensor self, Tensor batch1, Tensor batch2, ScalarType out_dtype, *, Scalar beta=1, Scalar alpha=1) -> Tensor
  doc: The same, with a float32 result from float16 or bfloat16 matrices.
  structured_delegate: baddbmm.dtype_out
- func: baddbmm.dtype_out(Tensor self, Tensor batch1, Tensor batch2, ScalarType out_dtype, *, Scalar beta=1, Scalar alpha=1, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: *numbers
  tensors:
    batch1: {dtype: T, shape: [B, M, K]}
    batch2: {dtype: T, shape: [B, K, N]}
  dispatch: {"CPU, CUDA": baddbmm_dtype}

- func: scaled_mm(Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? bias=None, *, ScalarType? out_dtype=None) -> Tensor
  doc: (scale_a * self) @ (mat2 * scale_b) + bias, with one scale in all, or one for each row and each column.
  structured_delegate: scaled_mm.out
- func: scaled_mm.out(Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? bias=None, *, ScalarType? out_dtype=None, Tensor(a!) out) -> Tensor(a!)
  structured: True
  dtypes: {Sum: [float32, float64]}
  tensors:
    self: {shape: [M, K]}
    mat2: {shape: [K, N]}
    scale_a: {dtype: Sum}
    scale_b: {dtype: Sum}
  dispatch: {"CPU, CUDA": scaled_mm}
