// The heuristics of the library tiles, with no Python in the process.
#include <opmux/heuristics.h>
#include <tiles/ops.h>

#include "harness.h"

namespace {

using namespace opmux;
using Tile = std::vector<int64_t>;

int proposals = 0;

template <int BM, int BN>
struct Proposes : TemplateConfigHeuristics {
  std::vector<Config> _get_template_configs_impl(const KernelInputs&, std::string_view) const override {
    ++proposals;
    return {{{"BN", BN}, {"BM", BM}}};
  }
};

Tensor floats(int64_t size = 4) { return empty({size}, DType::Float32); }

}  // namespace

TEST(the_first_config_runs) {
  CHECK(tiles::pick(floats(), 16) == Tile{16, 128} && tiles::pick(floats(), 17) == Tile{64, 64});
  CHECK(tiles::pick(empty({4}, DType::Float64), 17) == Tile{32, 32});
  CHECK(tiles::pick(floats(), 2, "skinny") == Tile{2, 256});
}

TEST(the_choice_is_cached_and_follows_the_registry) {
  CHECK(tiles::pick(floats(), 20) == Tile{64, 64});
  {
    const HeuristicScope scope = override_template_heuristics<Proposes<8, 8>>("cpu", {{"tiles::mm", "mm"}});
    proposals = 0;
    CHECK(tiles::pick(floats(), 20) == Tile{8, 8} && tiles::pick(floats(), 20) == Tile{8, 8} && proposals == 1);
    tiles::pick(floats(), 21);
    tiles::pick(floats(5), 20);
    tiles::pick(floats(8).as_strided({4}, {2}), 20);
    CHECK(proposals == 4);
  }
  CHECK(tiles::pick(floats(), 20) == Tile{64, 64});
}

TEST(calls_with_long_keys_are_cached_and_told_apart) {
  const HeuristicScope scope = override_template_heuristics<Proposes<8, 8>>("cpu", {{"tiles::mm", "mm"}});
  std::vector<int64_t> sizes(64, 1);
  proposals = 0;
  for (const int64_t first : {1, 2, 1, 2}) {
    sizes[0] = first;
    tiles::pick(empty(sizes, DType::Float32), 20);
  }
  CHECK(proposals == 2);
}

TEST(more_shapes_than_the_cache_holds_are_all_chosen_rightly) {
  const Tensor x = floats();
  for (int64_t M = -10000; M < 10000; ++M) CHECK(tiles::pick(x, M)[0] == (M <= 16 ? 16 : 64));
}

TEST(a_config_for_another_device_is_not_compiled) {
  const HeuristicScope scope = override_template_heuristics<Proposes<128, 128>>("cpu", {{"tiles::mm", "mm"}});
  CHECK_THROWS(Error, "chose {BN: 128, BM: 128}, but mm_tile_cpu was compiled only for [{BM: 16, BN: 128}, ",
               tiles::pick(floats(), 20));
}

TEST(a_snapshot_brings_the_compiled_heuristics_back) {
  const size_t count = list_template_heuristics().size();
  {
    const HeuristicScope snapshot = snapshot_registry();
    clear_registry();
    tiles::register_library();
    CHECK(list_template_heuristics().empty());
  }
  CHECK(count > 0 && list_template_heuristics().size() == count && tiles::pick(floats(), 20) == Tile{64, 64});
}

TEST(explain_gives_the_keys_the_winner_and_the_rows) {
  const Explanation why = explain("tiles::mm", "cpu", "mm", KernelInputs({floats()}, {{"M", 20}}));
  CHECK(why.keys_tried.size() == 3 && why.winner && why.winner->key.op_name.empty());
  CHECK(why.rows.size() == 4 && !why.rows[0].matches && why.rows[0].reason == "`M <= 16` is false for M = 20");
  CHECK(why.configs.size() == 3 && why.configs[0] == Config{{"BM", 64}, {"BN", 64}});
}
