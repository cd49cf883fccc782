// What the generated forms do with the caller's outputs.
#include <demo/ops.h>
#include <lab/ops.h>

#include "harness.h"
#include "tensors.h"

using opmux::DType;
using opmux::Error;
using opmux::Tensor;
using Sizes = opmux::Span<const int64_t>;

TEST(all_forms_through_the_dispatcher_and_directly) {
  const Tensor a = vector_of({1, 2});
  const Tensor out = vector_of({0, 0});
  CHECK(values_of(demo::add(a, a)) == Floats{2, 4} && values_of(demo::cpu::add(a, a)) == Floats{2, 4});
  CHECK(demo::add_out(out, a, a).raw_data() == out.raw_data() && values_of(out) == Floats{2, 4});
  CHECK(values_of(demo::cpu::add_(out, a)) == Floats{3, 6});
  CHECK(values_of(demo::scale(a)) == Floats{2, 4} && values_of(lab::axpy(a, a, 2)) == Floats{3, 6});
  CHECK(values_of(other::elsewhere(a)) == Floats{2, 4} && lab::version_op() == 42);
}

TEST(an_owned_empty_output_is_resized_for_every_handle) {
  const Tensor a = vector_of({1, 2});
  using Form = Tensor (*)(const Tensor&, const Tensor&);
  for (const Form form : {Form(lab::negate_out), Form(lab::twice_out), Form(lab::thrice_out)}) {
    const Tensor out = vector_of({});
    const Tensor returned = form(Tensor(out), a);
    CHECK(out.sizes() == Sizes{2} && values_of(out) == values_of(returned) && out.raw_data() != a.raw_data());
  }
}

TEST(no_other_output_is_resized) {
  float memory[3] = {7, 7, 7};
  const Tensor a = vector_of({1, 2});
  const Tensor borrowed = opmux::from_blob(memory + 1, {0}, {1}, DType::Float32);
  CHECK_THROWS(Error, "lab::negate.out: out has shape [0], expected [2]; only an empty", lab::negate_out(borrowed, a));
  CHECK_THROWS(Error, "out has shape [1], expected [2]", lab::negate_out(vector_of({1}), a));
  CHECK_THROWS(Error, "out has shape [0]", lab::negate_out(a.as_strided({0}, {1}), a));
  CHECK_THROWS(Error, "lab::axpy_: self has shape [0], expected [2, 0]",
               lab::axpy_(vector_of({}), a.as_strided({2, 1}, {1, 1})));
  CHECK_THROWS(Error, "out has dtype int32, expected float32", lab::negate_out(opmux::empty({0}, DType::Int32), a));
  CHECK(memory[0] == 7 && memory[1] == 7 && memory[2] == 7);
}

TEST(a_refused_call_resizes_nothing) {
  const Tensor low = vector_of({});
  const Tensor matrix = vector_of({1, 2}).as_strided({2, 1}, {1, 1});
  CHECK_THROWS(Error, "high has shape [1], expected [2]", lab::bounds_out(low, vector_of({0}), matrix));
  CHECK_THROWS(Error, "nothing to bound", lab::bounds_out(low, vector_of({}), opmux::empty({2, 0}, DType::Float32)));
  CHECK_THROWS(Error, "is given for more than one output", lab::bounds_out(low, low, matrix));
  CHECK(low.sizes() == Sizes{0});
}

TEST(a_new_output_has_the_strides_that_were_asked_for) {
  const Tensor result = lab::column_major(vector_of({1, 2, 3, 4, 5, 6}).as_strided({2, 3}, {3, 1}));
  CHECK(result.strides() == Sizes{1, 2} && values_of(result) == Floats{1, 2, 3, 4, 5, 6});
}

TEST(meta_functions_give_shapes_alone) {
  const Tensor huge = opmux::empty({1LL << 40, 3}, DType::Float32, opmux::DeviceType::Meta);
  const auto [low, high] = lab::bounds(huge, 0);
  CHECK(low.device().is_meta() && high.sizes() == Sizes{3});
  CHECK(lab::negate_(huge).sizes() == huge.sizes() && lab::shift_(huge).sizes() == huge.sizes());
  const Tensor out = opmux::empty({0}, DType::Float32, opmux::DeviceType::Meta);
  CHECK(lab::meta::negate_out(out, huge).sizes() == huge.sizes());
  CHECK(lab::meta::negate(vector_of({1, 2})).device().is_meta());
  CHECK_THROWS(Error, "self is on meta, but this function is for CPU", lab::cpu::negate(huge));
}

TEST(errors_name_the_operator_and_the_argument) {
  const Tensor a = vector_of({1, 2});
  CHECK_THROWS(Error, "demo::add: other has dtype int64, expected float32",
               demo::add(a, opmux::empty({2}, DType::Int64)));
  CHECK_THROWS(Error, "demo::add: other is an undefined tensor", demo::add(a, Tensor()));
  CHECK_THROWS(Error, "lab::sextuple: lab::thrice: self has dtype bool", lab::sextuple(opmux::empty({2}, DType::Bool)));
  CHECK_THROWS(Error, "lab::forgetful.out: the shape function did not set output 0", lab::forgetful_out(a.clone(), a));
  CHECK_THROWS(Error, "demo::add.out: out overlaps self", demo::add_out(a.as_strided({2}, {-1}, 1), a, a.clone()));
}
