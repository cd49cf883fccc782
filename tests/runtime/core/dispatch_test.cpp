// Lookup by name, boxed calls, and which kernel serves a call.
#include <demo/ops.h>
#include <lab/ops.h>
#include <opmux/opmux.h>

#include <atomic>
#include <thread>

#include "harness.h"
#include "tensors.h"

using opmux::DType;
using opmux::Error;
using opmux::find_operator;
using opmux::Span;
using opmux::Tensor;
using opmux::TypeError;
using opmux::Value;

namespace {

auto returning(float mark) {
  return [mark](const Tensor&) { return vector_of({mark}); };
}

/// Which of the marked kernels serves lab::no_kernel on a device, or 0.
float served_by(opmux::Device device) {
  try {
    return values_of(lab::no_kernel(opmux::empty({1}, DType::Float32, device)))[0];
  } catch (const opmux::NotImplementedError&) {
    return 0;
  }
}

opmux::Registration add_marked(int which) {
  const auto boxed = [](const opmux::Operator&, Span<const Value>, Span<Value> results) {
    results[0] = vector_of({5});
  };
  const char* keys[] = {"CPU", "CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd",
                        "CompositeImplicitAutograd"};
  return which < 4 ? opmux::register_kernel("lab::no_kernel", keys[which], returning(which + 1))
                   : opmux::register_fallback("CPU", boxed);
}

/// The marks are in order of precedence, so the lowest one that is registered must win.
void check_table(unsigned present) {
  const unsigned composites = present & 0b01110U;
  CHECK(served_by(opmux::DeviceType::CPU) == (present == 0 ? 0 : __builtin_ctz(present) + 1));
  const std::vector<opmux::KernelInfo> table = dispatch_table(find_operator("lab::no_kernel"));
  CHECK(table[1].backend == "Meta" && table[1].reason == (composites == 0 ? "missing" : "composite"));
  CHECK(composites == 0 || served_by(opmux::DeviceType::Meta) == __builtin_ctz(composites) + 1);
}

}  // namespace

TEST(lookup_by_name) {
  CHECK(find_operator("demo::add.out").schema().arguments[2].is_out);
  CHECK(opmux::list_operators("demo::add").size() == 2);
  CHECK_THROWS(Error, "there is no operator demo::add.Tensor; there is demo::add.out, demo::add",
               find_operator("demo::add.Tensor"));
}

TEST(typed_calls_check_the_signature) {
  const opmux::Operator& scale = find_operator("demo::scale");
  CHECK(values_of(scale.typed<Tensor(const Tensor&, double)>()(vector_of({2}), 4)) == Floats{8});
  CHECK_THROWS(TypeError, "is Tensor(const Tensor&, double), not Tensor(const Tensor&)",
               scale.typed<Tensor(const Tensor&)>());
}

TEST(boxed_calls) {
  const Tensor a = vector_of({1, 2});
  const opmux::Operator& scale = find_operator("demo::scale");
  CHECK(values_of(scale.call({a})[0].tensor()) == Floats{2, 4});
  CHECK(values_of(scale.call({a, 3})[0].tensor()) == Floats{3, 6});
  CHECK(find_operator("demo::add_").call({Value::borrow(a), a})[0].tensor().raw_data() == a.raw_data());
  const std::vector<Value> echoed = find_operator("lab::echo").call({2.5, DType::Int8});
  CHECK(echoed[0].to<double>() == 2.5 && echoed[1].to<DType>() == DType::Int8 && echoed[7].is_none());
  CHECK(echoed[6].to<std::vector<std::string>>() == std::vector<std::string>{"a", "é"});

  CHECK_THROWS(TypeError, "demo::scale: missing argument x", scale.call({}));
  CHECK_THROWS(TypeError, "demo::scale: factor must be float, not str", scale.call({a, "two"}));
  CHECK_THROWS(TypeError, "takes 2 arguments, but was given 3", scale.call({a, 1, 1}));
  CHECK_THROWS(TypeError, "many[1] must be Tensor, not int",
               find_operator("lab::fill").call({std::nullopt, std::vector<Value>{a, 1}}));
}

TEST(every_order_of_registering_and_removing_gives_the_same_table) {
  std::vector<int> order = {0, 1, 2, 3, 4};
  do {
    std::vector<int> removal = {0, 1, 2, 3, 4};
    do {
      opmux::Registration registrations[5];
      unsigned present = 0;
      for (const int which : order) registrations[which] = add_marked(which), check_table(present |= 1U << which);
      for (const int which : removal) registrations[which].remove(), check_table(present &= ~(1U << which));
    } while (!harness::kIsSanitized && std::next_permutation(removal.begin(), removal.end()));
  } while (std::next_permutation(order.begin(), order.end()));
}

TEST(a_second_kernel_is_refused_and_the_first_stays) {
  const auto twice = [] { return opmux::register_kernel("lab::twice", "CPU", returning(0), {"here.cpp:7"}); };
  CHECK_THROWS(Error, "for CPU from here.cpp:7 is refused, since there is one from library lab (ops.yaml)", twice());
  CHECK(values_of(lab::twice(vector_of({1}))) == Floats{2});
  const opmux::Registration first = add_marked(4);
  CHECK_THROWS(Error, "there is one from " __FILE__ ":", add_marked(4));
}

TEST(overrides_nest_and_end_in_any_order) {
  const Tensor a = vector_of({1});
  opmux::Registration outer = opmux::override_kernel("lab::twice", "CPU", returning(10));
  opmux::Registration inner = opmux::override_kernel("lab::twice", "CPU", returning(20));
  CHECK(values_of(lab::twice(a)) == Floats{20} && values_of(lab::cpu::twice(a)) == Floats{2});
  outer.remove();
  CHECK(values_of(lab::twice(a)) == Floats{20} && dispatch_table(find_operator("lab::twice"))[0].reason == "override");
  inner.remove();
  CHECK(values_of(lab::twice(a)) == Floats{2});
  CHECK_THROWS(Error, "there is no operator lab::twise", opmux::override_kernel("lab::twise", "CPU", returning(0)));
  CHECK_THROWS(Error, "unknown device `CUP`", opmux::override_kernel("lab::twice", "CUP", returning(0)));
}

TEST(a_hand_written_kernel_gets_the_same_checks) {
  const Tensor a = vector_of({1});
  CHECK_THROWS(opmux::NotImplementedError, "lab::by_hand: no kernel for CPU; none is registered", lab::by_hand(a));
  const auto kernel = [](const Tensor& self, const std::optional<Tensor>&, double factor) {
    return demo::scale(self, factor);
  };
  const opmux::Registration registration = opmux::register_kernel("lab::by_hand", "CPU", kernel);
  CHECK(values_of(lab::by_hand(a)) == Floats{3});
  CHECK_THROWS(Error, "lab::by_hand: seen overlaps self", lab::by_hand(a, a));
  CHECK_THROWS(TypeError, "expected Tensor(const Tensor&, const std::optional<Tensor>&, double)",
               opmux::register_kernel("lab::by_hand", "Meta", returning(0)));
  const auto lazy =
      opmux::override_kernel("lab::twice", "CPU", [](const opmux::Operator&, Span<const Value>, Span<Value>) {});
  CHECK_THROWS(TypeError, "lab::twice: the kernel's result 0 must be Tensor, not None", lab::twice(a));
}

TEST(a_removed_kernel_lets_go_of_what_it_captured) {
  const auto captured = std::make_shared<int>();
  opmux::override_kernel("lab::twice", "CPU", [captured](const Tensor& x) { return x; }).remove();
  CHECK(captured.use_count() == 1);
}

TEST(calls_go_on_while_kernels_change) {
  std::atomic<bool> done{false};
  std::thread writer([&] {
    for (int i = 0; i < 5000; ++i) opmux::override_kernel("lab::twice", "CPU", returning(7)).remove();
    done = true;
  });
  const Tensor a = vector_of({1});
  while (!done) {
    const Floats result = values_of(lab::twice(a));
    CHECK(result == Floats{2} || result == Floats{7});
  }
  writer.join();
}
