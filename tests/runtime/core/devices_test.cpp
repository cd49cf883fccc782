// Guards, checks and copies, on the simulated accelerator of examples/custom_backend.
#include <lab/ops.h>
#include <opmux/detail/trace.h>
#include <opmux/opmux.h>
#include <sim/ops.h>

#include "harness.h"
#include "tensors.h"

using opmux::Device;
using opmux::Error;
using opmux::Tensor;

namespace {

Device on_sim(int index) { return {opmux::device_type("Sim"), index}; }
int current() { return opmux::device_interface(opmux::device_type("Sim")).current_device(); }

}  // namespace

TEST(a_kernel_runs_on_its_tensors_device_and_the_previous_one_is_restored) {
  for (const int before : {0, 1}) {
    const opmux::DeviceGuard guard(on_sim(before));
    const Tensor x = vector_of({1, 2}, on_sim(1 - before));
    CHECK(lab::current(x) == 1 - before && lab::sim::current(x) == 1 - before && current() == before);
    CHECK(values_of(demo::add(x, x)) == Floats{2, 4} && demo::sim::add(x, x).device() == x.device());
    CHECK_THROWS(Error, "lab::current: failed on device", lab::current(x, std::nullopt, {}, true));
    CHECK(current() == before && lab::current_unguarded(x) == before);
  }
}

TEST(all_tensors_must_be_on_one_device) {
  const Tensor x = vector_of({1}, on_sim(0));
  const Tensor y = vector_of({1}, on_sim(1));
  CHECK_THROWS(Error, "demo::add: other is on sim:1, but self is on sim:0", demo::add(x, y));
  CHECK_THROWS(Error, "self is on sim:0, but out is on cpu", demo::add_out(vector_of({0}), x, x));
  CHECK_THROWS(Error, "self is on cpu, but first is on sim:0", lab::current(x, vector_of({1})));
  CHECK_THROWS(Error, "rest[1] is on sim:1, but first is on sim:0", lab::current(x, std::nullopt, {x, y}));
  CHECK_THROWS(Error, "self is on cpu, but this function is for Sim", demo::sim::add_(vector_of({1}), vector_of({1})));
}

TEST(without_the_check_the_guard_asks_self_first) {
  const Tensor x = vector_of({1}, on_sim(0));
  const Tensor y = vector_of({1}, on_sim(1));
  CHECK(lab::current_unchecked(x, y) == 1 && lab::current_unchecked(y, x) == 0);
  CHECK(lab::current_unchecked(y, vector_of({1})) == 1);
  const auto by_hand =
      opmux::override_kernel("lab::current_unchecked", "Sim",
                             [](const Tensor&, const std::optional<Tensor>&) { return int64_t{10} + current(); });
  CHECK(lab::current_unchecked(x, y) == 11 && current() == 0);
}

TEST(without_the_check_real_and_traced_results_are_on_the_guards_device) {
  const Tensor x = vector_of({1}, on_sim(0));
  const Tensor y = vector_of({1}, on_sim(1));
  CHECK(lab::made_unchecked(x, 0, y).device() == y.device());
  CHECK(lab::made_unchecked(y, 0, vector_of({1})).device() == y.device());
  std::vector<opmux::detail::Traced> traced(3);
  traced[0].tensors.emplace_back(x);
  traced[2].tensors.emplace_back(y);
  CHECK(opmux::detail::traced_device(opmux::find_operator("lab::made_unchecked"), traced) == y.device());
}

TEST(with_no_tensor_a_device_argument_decides_and_else_the_only_kernel) {
  CHECK(lab::current_of(on_sim(1)) == 1 && lab::current_of() == 0);
  CHECK_THROWS(opmux::NotImplementedError, "no kernel for CPU; it has kernels for Sim", lab::current_of(Device()));
  const auto second =
      opmux::register_kernel("lab::current_of", "CPU", [](std::optional<Device>) { return int64_t{-1}; });
  CHECK(lab::current_of() == -1);
}

TEST(forms_are_derived_from_a_functional_kernel) {
  const Tensor buffer = vector_of({1, 2, 3, 4}, on_sim(1));
  lab::thrice_out(buffer.as_strided({2}, {2}), buffer.as_strided({2}, {2}, 1));
  CHECK(values_of(lab::thrice_(buffer)) == Floats{18, 6, 36, 12});
  CHECK(dispatch_table(opmux::find_operator("lab::thrice_")).back().kernel == "derived from thrice");
}

TEST(the_composite_default_builds_on_the_backends_out_kernel) {
  const Tensor x = vector_of({1, 2}, on_sim(1));
  CHECK(values_of(lab::negate(x)) == Floats{-1, -2} && lab::negate(x).device() == x.device());
  CHECK(values_of(lab::negate_(x.as_strided({2}, {-1}, 1))) == Floats{-2, -1});
  CHECK(dispatch_table(opmux::find_operator("lab::negate")).back().key == "CompositeExplicitAutogradNonFunctional");
}

TEST(a_strided_output_goes_through_a_temporary_on_the_device) {
  const Tensor buffer = vector_of({0, 0, 0, 0}, on_sim(1));
  const Tensor x = vector_of({1, 2}, on_sim(1));
  demo::add_out(buffer.as_strided({2}, {2}), x, x);
  CHECK(values_of(buffer) == Floats{2, 0, 4, 0} && values_of(buffer.to(on_sim(0))) == Floats{2, 0, 4, 0});
}

TEST(the_fallback_serves_the_rest) {
  const Tensor x = vector_of({1, 2}, on_sim(1));
  const Tensor out = vector_of({}, on_sim(1));
  CHECK(demo::scale(x).device() == x.device() && values_of(lab::axpy_out(out, x, x, 2)) == Floats{3, 6});
  lab::fill(std::nullopt, {x, out});
  CHECK(values_of(x) == Floats{7, 7} && values_of(out) == Floats{7, 7});
  CHECK_THROWS(Error, "there is no device sim:2", vector_of({1}, on_sim(2)));
}
