// The tensors that a call may write, as they were before it.
#pragma once

#include <opmux/schema.h>

#include <vector>

namespace opmux::detail {

class SavedArguments {
 public:
  /// Copies those that the schema marks mutable, each on its own device.
  SavedArguments(const Schema& schema, Span<const Value> arguments);

  std::vector<Tensor> tensors() const;
  void restore() const;
  /// All but the outputs that share no memory with another argument, and whose contents do not steer the kernel.
  void restore_inputs() const;
  /// Fills those outputs with nonsense. One that holds the right answer already would cover for a config that is wrong.
  void scramble_outputs() const;

 private:
  struct Saved {
    Tensor tensor;
    Tensor before;
    bool is_only_written;

    /// An `out` without elements may have been resized since.
    void restore() const {
      if (before.numel() != 0) copy(tensor, before);
    }
  };

  std::vector<Saved> saved_;
};

}  // namespace opmux::detail
