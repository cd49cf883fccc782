// The registry from C++, with no library and no Python in the process.
#include <opmux/heuristics.h>
#include <pthread.h>

#include <cerrno>
#include <cstdlib>
#include <new>

#include "harness.h"

namespace {

using namespace opmux;

// A program may overload on these two types, and pass tensors in braces.
[[maybe_unused]] char takes(const KernelInputs&) { return 0; }
[[maybe_unused]] int takes(const std::vector<Tensor>&) { return 0; }
static_assert(sizeof(takes({Tensor(), Tensor()})) == sizeof(int));

int allocations = 0;
int constructions = 0;

template <int Number>
struct Fixed : TemplateConfigHeuristics {
  Fixed() { ++constructions; }
  std::vector<Config> _get_template_configs_impl(const KernelInputs&, std::string_view) const override {
    return {{{"N", Number}}};
  }
};

struct Declining : Fixed<9> {
  bool should_run(const KernelInputs& /*inputs*/) const override { return false; }
};

struct FailsOnce : Fixed<7> {
  FailsOnce() { OPMUX_CHECK(constructions > 1, "not yet"); }
};

/// Would deadlock if either ran under the registry's lock.
struct Reentrant : TemplateConfigHeuristics {
  Reentrant() { register_template_heuristic<Fixed<1>>("from constructor", "cpu"); }
  ~Reentrant() override { register_template_heuristic<Fixed<2>>("from destructor", "cpu"); }
};

/// 0 if there are no configs.
int64_t proposal(std::string_view name = "mm", std::string_view device = "cpu", std::string_view op = "addmm") {
  const std::vector<Config> configs =
      get_template_heuristic(name, device, op)->get_template_configs(KernelInputs({}), op);
  return configs.empty() ? 0 : configs.front().get_int("N");
}

/// Each case starts with an empty registry, also when all run in one process.
struct Fixture {
  Fixture() {
    constructions = 0;
    set_heuristic_log_handler([this](LogLevel level, std::string_view message) {
      (level == LogLevel::Error ? errors : notes).emplace_back(message);
    });
  }
  ~Fixture() { set_heuristic_log_handler(nullptr); }

  HeuristicScope snapshot = snapshot_registry();
  std::vector<std::string> errors;
  std::vector<std::string> notes;
};

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace

// Not inlined, or the compiler would see free() meet new.
[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

// Stands in front of the C library's, so that it sees the runtime's locks too.
static int locks = 0;
extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  ++locks;
  int status = 0;
  while ((status = pthread_mutex_trylock(mutex)) == EBUSY) sched_yield();
  return status;
}

TEST(more_specific_keys_win) {
  const Fixture fixture;
  register_template_heuristic<Fixed<4>>("mm", std::nullopt);
  CHECK(proposal() == 4);
  register_template_heuristic<Fixed<3>>("mm", "cpu");
  CHECK(proposal() == 3);
  register_template_heuristic<Fixed<2>>("mm", std::nullopt, true, "addmm");
  CHECK(proposal() == 2);
  register_template_heuristic<Fixed<1>>("mm", "cpu", true, "addmm");
  CHECK(proposal() == 1 && proposal("mm", "cuda") == 2 && proposal("mm", "cpu", "bmm") == 3);
  CHECK(get_registered_heuristic_class("mm", "cuda", "bmm") == heuristic_class<Fixed<4>>());
}

TEST(a_disabled_registration_does_nothing) {
  const Fixture fixture;
  CHECK(!register_template_heuristic<Fixed<1>>("mm", "cpu", false));
  CHECK(list_template_heuristics().empty() && fixture.notes.empty());
}

TEST(a_hit_is_instantiated_once_for_each_triple) {
  const Fixture fixture;
  register_template_heuristic<Fixed<1>>("mm", "cpu");
  const HeuristicPtr first = get_template_heuristic("mm", "cpu", "a");
  register_template_heuristic<Fixed<2>>("conv", "cpu");
  CHECK(get_template_heuristic("mm", "cpu", "a") == first);
  CHECK(get_template_heuristic("mm", "cpu", "b") != first && constructions == 2);
}

TEST(a_hit_takes_no_lock_and_allocates_nothing) {
  const Fixture fixture;
  const std::string name = "a template with a name too long for a string's own storage";
  register_template_heuristic<Fixed<1>>(name, std::nullopt);
  allocations = locks = 0;
  const HeuristicPtr first = get_template_heuristic(name, "cpu", "addmm");
  CHECK(allocations > 0 && locks > 0);
  allocations = locks = 0;
  CHECK(get_template_heuristic(name, "cpu", "addmm") == first);
  CHECK(allocations == 0 && locks == 0);
}

TEST(a_miss_is_logged_and_not_cached) {
  const Fixture fixture;
  register_template_heuristic<Fixed<1>>("conv", "cuda");
  const HeuristicPtr fallback = get_template_heuristic("mm", "cpu", "addmm");
  CHECK(fallback != get_template_heuristic("mm", "cpu", "addmm") && proposal() == 0 && fixture.errors.size() == 3);
  CHECK(contains(fixture.errors[0], "(mm, cpu, addmm)") && contains(fixture.errors[0], "[(conv, cuda, *)]"));
  CHECK(get_registered_heuristic_class("mm", "cpu", "addmm") == nullptr);
}

TEST(a_replacement_is_logged) {
  const Fixture fixture;
  register_template_heuristic<Fixed<1>>("mm", "cpu");
  register_template_heuristic<Declining>("mm", "cpu");
  CHECK(contains(fixture.notes.at(1), "Declining for (mm, cpu, *), replacing Fixed<1> from "));
  CHECK(contains(fixture.notes.at(1), "registry_test.cpp:") && proposal() == 0);
}

TEST(a_constructor_that_throws_leaves_nothing_cached) {
  const Fixture fixture;
  register_template_heuristic<FailsOnce>("mm", "cpu");
  CHECK_THROWS(Error, "not yet", proposal());
  CHECK(proposal() == 7);
}

TEST(constructors_and_destructors_may_use_the_registry) {
  const Fixture fixture;
  register_template_heuristic<Reentrant>("mm", "cpu");
  CHECK(proposal() == 0 && proposal("from constructor") == 1);
  clear_registry();
  CHECK(proposal("from destructor") == 2);
}

TEST(overrides_nest_and_end_in_any_order) {
  const Fixture fixture;
  register_template_heuristic<Fixed<1>>("mm", "cpu");
  HeuristicScope outer = override_template_heuristics<Fixed<2>>("cpu", {{"mm", "addmm"}, {"mm", "addmm"}});
  {
    const HeuristicScope inner = override_template_heuristics("cpu", {{"mm", "addmm"}});
    CHECK(proposal() == 0 && proposal("mm", "cpu", "bmm") == 1);
  }
  CHECK(proposal() == 2);
  HeuristicScope later = override_template_heuristics<Fixed<3>>("cpu", {{"mm", "addmm"}});
  outer.end();
  CHECK(proposal() == 3);
  later.end();
  CHECK(proposal() == 1 && fixture.errors.empty());
}

TEST(a_snapshot_does_not_revive_an_ended_override) {
  const Fixture fixture;
  register_template_heuristic<Fixed<1>>("mm", "cpu");
  HeuristicScope overridden = override_template_heuristics<Fixed<2>>("cpu", {{"mm", "addmm"}});
  HeuristicScope snapshot = snapshot_registry();
  overridden.end();
  clear_registry();
  snapshot.end();
  CHECK(proposal() == 1);
}

TEST(an_instance_outlives_its_registration) {
  const Fixture fixture;
  register_template_heuristic<Fixed<1>>("mm", "cpu");
  HeuristicPtr held = get_template_heuristic("mm", "cpu", "addmm");
  const std::weak_ptr<const TemplateConfigHeuristics> watched = held;
  clear_registry();
  CHECK(held->get_template_configs(KernelInputs({}), "addmm").size() == 1);
  held.reset();
  CHECK(watched.expired());
}

TEST(bad_registrations_are_refused) {
  const Fixture fixture;
  CHECK_THROWS(Error, "device type cannot be empty", register_template_heuristic<Fixed<1>>("mm", ""));
  CHECK_THROWS(TypeError, "is null", register_template_heuristic(nullptr, "mm", "cpu"));
  CHECK_THROWS(Error, "op name cannot be empty", override_template_heuristics("cpu", {{"mm", "mm"}, {"mm", ""}}));
  CHECK(list_template_heuristics().empty());
}

TEST(configs_check_names_and_kinds) {
  const Config config{{"BM", 64}, {"scale", 0.5}, {"order", "row"}, {"split", true}};
  CHECK(config.get_float("BM") == 64 && config.get_string("order") == "row" && config.get_bool("split"));
  CHECK(config == Config{{"split", true}, {"order", "row"}, {"scale", 0.5}, {"BM", 64}} &&
        config != Config{{"BM", 64}});
  CHECK_THROWS(Error, "{BM: 64, scale: 0.5, order: \"row\", split: true} has no `BN`", config.get_int("BN"));
  CHECK_THROWS(TypeError, "is float, not int", config.get_int("scale"));
  CHECK_THROWS(TypeError, "`x` is a tensor", Config{{"x", empty({1}, DType::Bool)}});
}

TEST(kernel_inputs_describe_their_tensors) {
  const KernelInputs inputs({empty({2, 3}, DType::Float16), empty({4}, DType::Int8, DeviceType::Meta)}, {{"M", 8}});
  using Lists = std::vector<std::vector<int64_t>>;
  CHECK(inputs.shapes_hinted() == Lists{{2, 3}, {4}} && inputs.strides_hinted() == Lists{{3, 1}, {1}});
  CHECK(inputs.dtype(1) == DType::Int8 && inputs.out_dtype() == DType::Float16 && inputs.device_type() == "meta");
  CHECK_THROWS(Error, "no scalar `N`; they have [M]", inputs.get_scalar("N"));
  CHECK_THROWS(Error, "have 2 tensors", inputs.dtype(2));
  CHECK_THROWS(Error, "tensor 0 of the kernel inputs is undefined", KernelInputs({Tensor()}));
}
