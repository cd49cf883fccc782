#include <demo/ops.h>
#include <lab/ops.h>
#include <opmux/record.h>

#include <fstream>
#include <thread>

#include "harness.h"
#include "tensors.h"

using Names = std::vector<std::string>;

TEST(every_kind_of_call_is_seen) {
  const opmux::Tensor a = vector_of({1});
  demo::scale(a);
  const opmux::Recorder recorder;
  CHECK(values_of(lab::sextuple(a)) == Floats{6});
  demo::cpu::add(a, a);
  std::thread([&] { opmux::find_operator("demo::add_").call({a, a}); }).join();
  CHECK(recorder.operators() == Names{"demo::add", "demo::add_", "lab::sextuple", "lab::thrice", "lab::twice"});
}

TEST(recorders_overlap) {
  const opmux::Tensor a = vector_of({1});
  opmux::Recorder first;
  lab::twice(a);
  const opmux::Recorder second;
  lab::thrice(a);
  first.stop();
  lab::negate(a);
  CHECK(first.operators() == Names{"lab::thrice", "lab::twice"});
  CHECK(second.operators() == Names{"lab::negate", "lab::thrice"});
}

TEST(nothing_is_left_in_the_call_path_afterwards) {
  const opmux::Operator& op = opmux::find_operator("lab::twice");
  opmux::Recorder recorder;
  CHECK(opmux::detail::OperatorAccess::is_observed(op));
  recorder.stop();
  CHECK(!opmux::detail::OperatorAccess::is_observed(op));
}

TEST(the_file_is_a_selection) {
  const opmux::Recorder recorder;
  lab::twice(vector_of({1}));
  recorder.write("select.yaml");
  std::string text;
  std::getline(std::ifstream("select.yaml"), text, '\0');
  CHECK(text.find("operators:\n  lab::twice: {include_all_overloads: false}\n") != std::string::npos);
  CHECK_THROWS(opmux::Error, "cannot write missing/select.yaml: No such file", recorder.write("missing/select.yaml"));
}
