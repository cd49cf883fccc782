// Calls each spelling of cases/schemas-valid.jsonl through its generated C++ function.
#include <spellings/ops.h>

#include "harness.h"

namespace {

using namespace spellings;
using opmux::Tensor;
using Doubles = std::vector<double>;

Tensor one(double value) {
  Tensor tensor = opmux::empty({1}, opmux::DType::Float64);
  *tensor.mutable_data<double>() = value;
  return tensor;
}

Doubles all(const Tensor& tensor) { return {tensor.data<double>(), tensor.data<double>() + tensor.numel()}; }
double only(const Tensor& tensor) { return all(tensor).at(0); }

}  // namespace

TEST(mutable_arguments) {
  const Tensor out = one(0);
  const Tensor second = one(0);
  CHECK((gate(out, one(1)), only(out) == 1));
  CHECK((gate2(one(1), out), only(out) == 8));
  CHECK(only(gate_out(one(2), out)) == 2);
  CHECK((turn(one(2), out, second, 3, true), only(out) == 6 && only(second) == 1));
  CHECK((turn2(one(4), out, std::nullopt), only(out) == 4));
  CHECK((spaced2(out, one(5)), only(out) == 5));
  CHECK((many({second, out}, {one(6)}), only(out) == 6));
  CHECK((many2(std::nullopt), many2(opmux::Span<const Tensor>{second, out}), only(out) == 2));
  CHECK(only(_hidden_(out)) == 9);
  CHECK(only(std::get<1>(pair_out(out, second, one(3)))) == -3 && only(out) == 3);
  CHECK_THROWS(opmux::Error, "spellings::counter: n differs", counter(out, 5));
}

TEST(defaults) {
  const Tensor x = one(1);
  CHECK(all(spaced(x, std::nullopt)) == Doubles{1, 0, 1});
  CHECK(only(masked(x)) == 0x2FFFFFF);
  CHECK(all(small(x)) == Doubles{1e-5, 0, -1500});
  CHECK(all(mode(x)) == Doubles{1, 1, 1});
  CHECK(all(window(x)) == Doubles{-1, 1, 1, 0, -1, 0});
  CHECK(all(sym(x, 2, {3, 4})) == Doubles{2, 4, -1});
  CHECK(all(typed(x)) == Doubles{0, 0, 1});
  CHECK(all(kw(x)) == Doubles{0, 0});
}

TEST(results) {
  const Tensor x = one(1);
  CHECK(all(many3({one(0)}, {x, std::nullopt}).at(1)) == Doubles{1, 0});
  CHECK(maybe(x) && !maybe(one(-1)));
  CHECK(only(std::get<1>(pair(x))) == -1);
  CHECK(std::get<2>(mixed(x)) == 3 && std::get<4>(mixed(x)).size() == 2);
  CHECK(look(x, 0).raw_data() == x.raw_data());
  CHECK(only(pieces(small(x), 2).at(1)) == -1500);
  CHECK(all(grid(x, {{1, 2}, {3}}, {0.5}, {false, false, true})) == Doubles{2, 2, 3, 0.5, 1});
}

TEST(no_tensors) {
  reset();
  CHECK(names() == std::vector<std::string>{"a", "b"});
  CHECK(workspace_bytes(3, 4) == 12);
  CHECK(supported(90) && !supported(70));
}

TEST(awkward_names) {
  CHECK(all(words(one(1), 2, 3, true, 5)) == Doubles{1, 2, 3, 1, 5});
  CHECK(only(delete_op(one(1))) == -1);
  CHECK(only(__lshift__(one(3), 2)) == 12);
  CHECK(only(demo::named(one(1))) == 2);
}
