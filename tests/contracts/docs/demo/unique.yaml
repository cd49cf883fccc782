# An operator with no shape rule. The manual only traces it.
- func: unique(Tensor x) -> Tensor
  dispatch: {}
