// The attribute in which a custom call carries an operator's arguments: an array of 64-bit words.
//
// A program that jax.export has saved contains it, so its format may only be extended. It has the format's number, then
// a layout for each operand and each result of the custom call, and then each argument, as a tag and its content.
#pragma once

#include <opmux/detail/small_vector.h>
#include <opmux/value.h>

#include <vector>

namespace opmux::jax {

/// Reversing none or one of the last dimensions leaves a buffer row-major. With two, its matrices are column-major.
using ReversedDimensions = int64_t;

class ArgumentWriter {
 public:
  explicit ArgumentWriter(Span<const ReversedDimensions> layouts);

  /// Anything but a tensor.
  void add(const Value& value);
  /// A list, whose items follow.
  void add_list(size_t length);
  /// A tensor, which is the next operand.
  void add_operand();
  /// An integer that only the running program knows. It is the last size of the next operand, which has no elements.
  void add_symbolic_size();

  const std::vector<int64_t>& words() const { return words_; }

 private:
  std::vector<int64_t> words_;
};

class ArgumentReader {
 public:
  /// Throws for a format that a later release wrote.
  ArgumentReader(Span<const int64_t> words, size_t buffer_count);

  Span<const ReversedDimensions> layouts() const { return layouts_; }
  bool at_end() const { return next_ == end_; }

  /// What the tags for operands refer to.
  class Operands {
   public:
    virtual Value next_tensor() = 0;
    virtual int64_t next_size() = 0;

   protected:
    ~Operands() = default;
  };
  Value read(Operands& operands);

 private:
  Span<const int64_t> take(size_t count);
  int64_t take() { return take(1).front(); }

  const int64_t* next_;
  const int64_t* end_;
  Span<const ReversedDimensions> layouts_;
};

}  // namespace opmux::jax
