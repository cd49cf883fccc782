// The patterns of `dispatch` by architecture, which are also those of a heuristic's `arch`.
#include <opmux/detail/architecture.h>

#include "doubles.h"
#include "harness.h"

using opmux::detail::ArchitectureSwitch;
using Names = std::vector<std::string_view>;

namespace {

/// There are more of them than a switch remembers.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Names kGpus = {"sm_70",  "sm_75",  "sm_80",  "sm_86",  "sm_89",         "sm_90",  "sm_100",  "sm_101",  "sm_103",
                     "sm_110", "sm_120", "sm_121", "gfx908", "gfx90a:xnack-", "gfx942", "gfx1100", "gfx1201", ""};

opmux::Device gpu(int index) {
  static doubles::PretendGpus gpus(kGpus);
  opmux::register_device_interface(opmux::device_type("CUDA"), gpus);
  return {opmux::device_type("CUDA"), index};
}

Names matching(const char* patterns) {
  const char* const cases[] = {patterns, "default"};
  ArchitectureSwitch choice("CUDA", cases);
  Names found;
  for (int index = 0; index < static_cast<int>(kGpus.size()); ++index) {
    const size_t chosen = choice.choose(gpu(index));
    CHECK(choice.choose(gpu(index)) == chosen);
    if (chosen == 0) found.push_back(kGpus[index]);
  }
  return found;
}

}  // namespace

TEST(bounds_compare_numbers_and_only_within_a_vendor) {
  CHECK(matching(">=sm_110") == Names{"sm_110", "sm_120", "sm_121"});
  CHECK(matching(">sm_110") == Names{"sm_120", "sm_121"});
  CHECK(matching("<sm_80") == Names{"sm_70", "sm_75"});
  CHECK(matching("<=sm_80") == Names{"sm_70", "sm_75", "sm_80"});
  CHECK(matching(">=sm_86 <sm_100") == Names{"sm_86", "sm_89", "sm_90"});
  CHECK(matching("sm_70, >sm_89 <=sm_100, gfx942") == Names{"sm_70", "sm_90", "sm_100", "gfx942"});
}

TEST(a_suffix_stands_for_one_architecture_or_for_the_rest_of_a_family) {
  CHECK(matching("sm_90") == Names{"sm_90"});
  CHECK(matching("sm_90a") == Names{"sm_90"});
  CHECK(matching("sm_100a") == Names{"sm_100"});
  CHECK(matching("sm_100f") == Names{"sm_100", "sm_101", "sm_103"});
  CHECK(matching("sm_103f") == Names{"sm_103"});
  CHECK(matching("sm_120f") == Names{"sm_120", "sm_121"});
}

TEST(amds_names_are_hexadecimal_and_their_features_do_not_count) {
  CHECK(matching("gfx90a") == Names{"gfx90a:xnack-"});
  CHECK(matching("gfx90f").empty());
  CHECK(matching(">gfx908 <gfx1100") == Names{"gfx90a:xnack-", "gfx942"});
  CHECK(matching(">=gfx1100") == Names{"gfx1100", "gfx1201"});
}

TEST(the_first_case_wins_and_a_call_without_a_device_asks_the_current_one) {
  const char* const cases[] = {">=sm_80", "sm_90"};
  ArchitectureSwitch choice("CUDA", cases);
  CHECK(choice.choose(gpu(5)) == 0);
  CHECK_THROWS(opmux::NotImplementedError, "cuda:0, whose architecture is sm_70", choice.choose(opmux::Device()));
  CHECK_THROWS(opmux::NotImplementedError, "cuda:17, whose architecture is unknown", choice.choose(gpu(17)));
  const opmux::DeviceGuard guard(gpu(2));
  CHECK(choice.choose(opmux::Device()) == 0);
}
