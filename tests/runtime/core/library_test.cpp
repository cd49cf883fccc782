// Libraries that meet in one process. The records are copies of a real library's, with one thing changed.
#include <demo/ops.h>
#include <opmux/registration.h>

#include "harness.h"
#include "tensors.h"

using opmux::Error;
using opmux::Tensor;
using opmux::detail::Definition;
using opmux::detail::Library;

namespace {

opmux::detail::OperatorHandle handle(demo::register_library);

/// A library of one operator, with the schema of demo::scale and no kernel.
const Library& library_of(const char* name, const char* signature = nullptr) {
  static Definition definition;
  static Library library;
  definition = {opmux::find_operator("demo::scale").schema(), &handle};
  definition.schema.name = name;
  if (signature != nullptr) definition.schema.signature = signature;
  library = {OPMUX_ABI, "late", "late's fingerprint", {&definition, 1}, {}, {}, "", {}};
  return library;
}

}  // namespace

TEST(a_second_copy_of_a_library_changes_nothing) {
  static const Library copy = demo::detail::library();
  const size_t count = opmux::list_operators().size();
  demo::register_library();
  register_library(copy);
  CHECK(opmux::list_operators().size() == count);
}

TEST(a_different_library_with_the_same_kernels_is_refused_whole) {
  static Library rival = demo::detail::library();
  rival.name = "rival";
  rival.fingerprint = "another";
  CHECK_THROWS(Error, "from library rival (ops.yaml) is refused, since there is one from library demo",
               register_library(rival));
  CHECK(!opmux::detail::register_at_load([] { register_library(rival); }));
  CHECK_THROWS(Error, "A library failed to register: demo::", opmux::find_operator("rival::anything"));
  CHECK(values_of(demo::scale(vector_of({1}))) == Floats{2});
}

TEST(a_second_schema_for_one_name_is_refused) {
  CHECK_THROWS(Error, "library late defines it as () -> (), but library demo",
               register_library(library_of("demo::scale", "() -> ()")));
}

TEST(another_abi_is_refused) {
  Library future = demo::detail::library();
  future.abi = OPMUX_ABI + 1;
  CHECK_THROWS(Error, "rebuild the library", register_library(future));
}

TEST(a_kernel_may_arrive_before_its_schema) {
  const auto early =
      opmux::register_kernel("late::op", "CPU", [](const Tensor& x, double by) { return demo::scale(x, -by); });
  CHECK_THROWS(Error, "there is no operator late::op", opmux::find_operator("late::op"));
  register_library(library_of("late::op"));
  CHECK(values_of(opmux::find_operator("late::op").call({vector_of({1})})[0].tensor()) == Floats{-2});
}

TEST(an_early_kernel_of_the_wrong_signature_is_found_out) {
  const auto early = opmux::register_kernel("late::op", "CPU", [](const Tensor& x) { return x; });
  CHECK_THROWS(opmux::TypeError, "has the signature Tensor(const Tensor&), expected",
               register_library(library_of("late::op")));
}
