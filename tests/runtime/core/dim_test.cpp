#include <lab/kernels.h>
#include <opmux/meta.h>

#include <deque>

#include "harness.h"

namespace {

using opmux::Dim;
using opmux::DType;
using opmux::Error;
using opmux::Span;
using opmux::detail::concat;
using opmux::detail::DimOp;

/// The least that a tracer does: it builds expressions, and logs what is asked of them.
class Tracer final : public opmux::Meta {
 public:
  Dim symbol(std::string text, int64_t hint) { return Dim(nodes_.emplace_back(*this, std::move(text), hint)); }

  std::vector<std::string> log;

 private:
  class Node final : public opmux::detail::Symbol {
   public:
    Node(Tracer& tracer, std::string text, int64_t hint) : tracer_(tracer), text_(std::move(text)), hint_(hint) {}

    Dim combine(DimOp op, Dim left, Dim right) const override {
      constexpr const char* kSigns[] = {"+", "-", "*", "/", "%", "min", "max", "==", "!=", "<", "<="};
      return tracer_.symbol(concat("(", left, kSigns[static_cast<int>(op)], right, ")"), 0);
    }
    int64_t fix() const override { return tracer_.log.push_back("fix " + text_), hint_; }
    bool expect() const override { return tracer_.log.push_back("expect " + text_), true; }
    bool is_known_true() const override { return fix() != 0; }
    std::string text() const override { return text_; }

   private:
    Tracer& tracer_;
    std::string text_;
    int64_t hint_;
  };

  void set_output(int64_t index, Span<const Dim> sizes, Span<const Dim> /*strides*/, DType dtype,
                  Strides /*rule*/) override {
    log.push_back(concat("output ", index, " ", dtype, sizes));
  }

  std::deque<Node> nodes_;
};

}  // namespace

static_assert(!std::is_convertible_v<Dim, int64_t> && !std::is_convertible_v<opmux::Condition, bool>);

TEST(integer_arithmetic_is_pythons) {
  CHECK((Dim(7) + 2) * 3 - 1 == 26);
  CHECK(Dim(-7) / 2 == -4 && Dim(-7) % 2 == 1 && Dim(7) / -2 == -4 && Dim(7) % -2 == -1 && Dim(6) / -2 == -3);
  CHECK(min(Dim(2), 3) == 2 && max(Dim(2), 3) == 3 && -Dim(2) < 0 && Dim(2) >= 2 && !(Dim(2) > 2));
}

TEST(overflow_throws) {
  CHECK_THROWS(Error, "does not fit 64 bits", Dim(INT64_MAX) + 1);
  CHECK_THROWS(Error, "does not fit 64 bits", Dim(INT64_MAX) * 2);
  CHECK_THROWS(Error, "does not fit 64 bits", Dim(INT64_MIN) / -1);
  CHECK_THROWS(Error, "divided by zero", Dim(1) % 0);
}

TEST(only_an_explicit_conversion_fixes_a_size) {
  Tracer tracer;
  const Dim n = tracer.symbol("n", 5);
  tracer.require(2 * n > 3, "unused");
  CHECK(n.value() == 5 && !static_cast<bool>(n == 1));
  CHECK(tracer.log == std::vector<std::string>{"expect (3<(2*n))", "fix n", "fix (n==1)"});
}

TEST(a_shape_may_be_a_list_of_integers) {
  Tracer tracer;
  const std::vector<int64_t> sizes = {2, 3};
  tracer.set_output_contiguous(0, sizes, DType::Bool);
  tracer.set_output_raw_strided(1, sizes, {}, DType::Bool);
  tracer.set_output_strided(2, {2, 3}, {1, 2}, DType::Bool);
  CHECK(tracer.log == std::vector<std::string>{"output 0 bool[2, 3]", "output 1 bool[2, 3]", "output 2 bool[2, 3]"});
}

TEST(a_compiled_shape_function_runs_on_symbols) {
  Tracer tracer;
  const std::vector<Dim> sizes = {tracer.symbol("m", 3), tracer.symbol("n", 4)};
  const std::vector<Dim> strides = {sizes[1], 1};
  const auto precomputed = lab::kernels::bounds_meta(tracer, {sizes, strides, DType::Float32, {}}, -1);
  CHECK(tracer.log == std::vector<std::string>{"output 0 float32[m]", "output 1 float32[m]", "expect (0<n)"});
  CHECK(concat(precomputed.steps) == "[n, 1]");
}
