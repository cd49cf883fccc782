// Eight threads change and read the registry at random. ThreadSanitizer does most of the checking.
#include <opmux/heuristics.h>
#include <tiles/ops.h>

#include <atomic>
#include <future>
#include <random>
#include <thread>

#include "harness.h"

namespace {

using namespace opmux;

std::atomic<int> live_instances{0};
std::atomic<int> hits{0};
std::atomic<int> kernel_runs{0};

template <int Size>
class Square : public TemplateConfigHeuristics {
 public:
  Square() { ++live_instances; }
  ~Square() override { --live_instances; }

  std::vector<Config> _get_template_configs_impl(const KernelInputs&, std::string_view) const override {
    return configs_;
  }

 private:
  /// On the heap, so that a use after destruction shows.
  std::vector<Config> configs_{{{"BM", Size}, {"BN", Size}}};
};

void look_up(const KernelInputs& inputs, const char* op) {
  for (const Config& config : get_template_heuristic("tiles::mm", "cpu", op)->get_template_configs(inputs, op)) {
    CHECK(config.get_int("BM") > 0);
    ++hits;
  }
}

void run_kernel(const Tensor& x, int64_t M, const char* op) try {
  CHECK(tiles::pick(x, M, op).size() == 2);
  ++kernel_runs;
} catch (const Error& error) {
  if (std::string_view(error.what()).find("no heuristic is registered") == std::string_view::npos) throw;
}

void work(unsigned seed) {
  std::minstd_rand random(seed);
  const Tensor x = empty({4}, DType::Float32);
  const KernelInputs inputs({x}, {{"M", 8}});
  HeuristicScope scope;
  for (int step = 0; step < 3000; ++step) {
    const char* op = random() % 2 == 0 ? "mm" : "addmm";
    switch (const auto action = random() % 64) {
      case 0: register_template_heuristic<Square<8>>("tiles::mm", "cpu"); break;
      case 1: register_template_heuristic<Square<32>>("tiles::mm", std::nullopt, true, op); break;
      case 2: scope = override_template_heuristics<Square<64>>("cpu", {{"tiles::mm", op}}); break;
      case 3: scope = snapshot_registry(); break;
      case 4: scope.end(); break;
      case 5: clear_registry(); break;
      case 6: explain("tiles::mm", "cpu", op, inputs); break;
      case 7: set_heuristic_log_handler([](LogLevel, std::string_view) { list_template_heuristics(); }); break;
      default: action % 2 == 0 ? look_up(inputs, op) : run_kernel(x, action % 8, op);
    }
  }
}

}  // namespace

TEST(threads_share_an_instance_and_do_not_keep_it_alive) {
  const HeuristicScope snapshot = snapshot_registry();
  register_template_heuristic<Square<8>>("shared", "cpu");
  const auto find = [] { return get_template_heuristic("shared", "cpu", "mm").get(); };
  std::promise<const void*> found;
  std::promise<void> replaced;
  std::thread other([&] {
    found.set_value(find());
    replaced.get_future().wait();
    CHECK(dynamic_cast<const Square<32>*>(find()) != nullptr);
  });
  const void* const theirs = found.get_future().get();
  CHECK(theirs == find() && live_instances == 1);
  register_template_heuristic<Square<32>>("shared", "cpu");
  CHECK(live_instances == 0);
  replaced.set_value();
  other.join();
}

TEST(eight_threads_use_the_registry_at_random) {
  set_heuristic_log_handler([](LogLevel, std::string_view) {});
  std::vector<std::thread> threads;
  for (unsigned seed = 1; seed <= 8; ++seed) threads.emplace_back(work, seed);
  for (std::thread& thread : threads) thread.join();
  clear_registry();
  CHECK(hits > 0 && kernel_runs > 0 && live_instances == 0 && list_template_heuristics().empty());
}
