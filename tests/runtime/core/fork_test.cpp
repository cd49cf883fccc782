// The child of a fork goes on using opmux, whatever the parent's other threads were doing with it.
#include <demo/ops.h>
#include <opmux/opmux.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "harness.h"
#include "tensors.h"

namespace {

using namespace opmux;

struct Empty : TemplateConfigHeuristics {};

/// Reads and changes each of the process's registries.
void use_everything(const char* name) {
  const Tensor x = vector_of({1, 2});
  CHECK(values_of(demo::add(x, x)) == Floats{2, 4});
  CHECK(find_operator("demo::add").call({x, x}).size() == 1);
  const Registration scoped = override_kernel("demo::scale", "CPU", [](const Tensor& same, double) { return same; });
  CHECK(values_of(demo::scale(x)) == Floats{1, 2});
  register_template_heuristic<Empty>(name, "cpu");
  for (int i = 0; i < 20; ++i) CHECK(get_template_heuristic(name, "cpu", "mm") != nullptr);
  const HeuristicScope drops_all_instances = snapshot_registry();
  const Autotuner tuner({TuningMode::Off});
  CHECK(device_type("CPU") == DeviceType::CPU);
}

void look_up() { CHECK(get_template_heuristic("read", "cpu", "mm") != nullptr); }

class Busy {
 public:
  explicit Busy(void (*work)()) : thread_([this, work] { repeat(work); }) {}
  ~Busy() {
    is_wanted_ = false;
    thread_.join();
  }

  /// So that each fork finds it at another point, also on a machine with no core to spare.
  void let_run() const {
    for (const int64_t seen = rounds_; rounds_ == seen;) usleep(100);
  }

 private:
  void repeat(void (*work)()) {
    for (; is_wanted_; ++rounds_) work();
  }

  std::atomic<bool> is_wanted_{true};
  std::atomic<int64_t> rounds_{0};
  std::thread thread_;
};

bool child_succeeds(const Busy& other) {
  other.let_run();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);  // a deadlock ends as a failure
    use_everything("child");
    _exit(0);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

TEST(a_child_finds_no_lock_taken) {
  const Busy writer([] { use_everything("parent"); });
  for (int i = 0; i < 100; ++i) CHECK(child_succeeds(writer));
}

TEST(a_child_is_not_disturbed_by_its_parents_lookups) {
  register_template_heuristic<Empty>("read", "cpu");
  const Busy reader(look_up);
  for (int i = 0; i < 100; ++i) CHECK(child_succeeds(reader));
}
