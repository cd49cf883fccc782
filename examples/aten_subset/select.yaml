# A name without a dot selects all its overloads, unless it says otherwise. A form brings its structured delegate.
operators:
  aten::add:
  aten::add_:
  aten::mm: {include_all_overloads: false}
  aten::addmm: {include_all_overloads: false}
  aten::addmm_:
  aten::cumsum: {include_all_overloads: false}  # older releases of torch also have ones for named tensors
  aten::cumsum_: {include_all_overloads: false}
  aten::max.dim:
