// Times lookups in a large table, for suites/tables.py. Arguments: the encoded rows, a file of questions, the rounds.
#include <opmux/detail/heuristic_rows.h>
#include <opmux/heuristics.h>

#include <fstream>
#include <sstream>

#include "timing.h"

namespace {

struct Question {
  std::string model;
  int64_t experts;
  int64_t width;
  std::string dtype;
  int64_t rows;
  int64_t answer;
};

/// All that a kernel does for a new shape, from making the inputs to reading the config.
int64_t look_up(const Question& q) {
  const opmux::KernelInputs inputs({}, {{"E", q.experts}, {"N", q.width}, {"dtype", q.dtype}, {"M", q.rows}},
                                   std::nullopt, "sm_90", q.model);
  const auto heuristic = opmux::get_template_heuristic("moe::gemm", "cuda", "moe");
  return heuristic->get_template_configs(inputs, "moe").at(0).get_int("BLOCK_SIZE_M");
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  std::stringstream rows;
  rows << std::ifstream(argv[1]).rdbuf();
  opmux::detail::load_rows(rows.str(), "the benchmark");
  std::vector<Question> questions;
  std::ifstream file(argv[2]);
  for (Question q{}; file >> q.model >> q.experts >> q.width >> q.dtype >> q.rows >> q.answer;) {
    OPMUX_CHECK(look_up(q) == q.answer, "the config is wrong for M = ", q.rows);
    questions.push_back(q);
  }
  const auto repeat = [&](int count) {
    for (int i = 0; i < count; ++i) look_up(questions[i % questions.size()]);
  };
  print_fastest({{"lookup", "opmux", repeat}}, std::stoi(argv[3]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
