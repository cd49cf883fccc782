- func: behave(str[] variants) -> ()
  doc: Says what each of the four variants does from now on; see kernels.cpp.
  dispatch: {CPU: behave_cpu}
- func: take_runs() -> int[]
  doc: The variants that have run since the last look.
  dispatch: {CPU: take_runs_cpu}

- func: twice(Tensor self, str op="twice") -> Tensor
  structured_delegate: twice.out
- func: twice.out(Tensor self, str op="twice", *, Tensor(a!) out) -> Tensor(a!)
  structured: True
  tags: pointwise
  dispatch: {CPU: twice_cpu}

- func: accumulate_(Tensor(a!) self, Tensor other) -> Tensor(a!)
  dispatch: {CPU: accumulate_cpu}
  autogen: accumulate, accumulate.out
- func: step_(Tensor(a!)[] weights, Tensor(b!)? count) -> ()
  doc: Counts, and then has the template add 1 to each weight, on a copy on the host.
  dispatch: {CompositeExplicitAutograd: step}
- func: nested_(Tensor(a!) self) -> Tensor(a!)
  doc: Adds 3 times self to self, through a dispatched call on a temporary and a direct one.
  dispatch: {CPU: nested_cpu}
- func: lock.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
  doc: Takes the lock `out`, an integer that must be 0.
  dispatch: {CPU: lock_cpu}

- func: answer(Tensor[] answers) -> Tensor
  doc: Each variant gives its own answer.
  dispatch: {CPU: answer_cpu}
- func: twice_on_thread(Tensor self) -> Tensor
  dispatch: {CPU: twice_on_thread_cpu}
- func: twice_into_own_block(Tensor self) -> Tensor
  doc: The result comes from an allocator that the tuner does not see.
  dispatch: {CPU: twice_into_own_block_cpu}
