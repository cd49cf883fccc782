// Records which operators a program calls, and with which dtypes and constants, as a selection file for a smaller
// build.
#pragma once

#include <opmux/config.h>
#include <opmux/dtype.h>

#include <cstdint>
#include <string>
#include <vector>

namespace opmux {

/// Records the calls of all threads and both languages, from construction until stop() or destruction. Recorders may
/// overlap. Calls take the slower boxed path only while one runs.
class OPMUX_API Recorder {
 public:
  Recorder();
  ~Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  void stop();
  /// The names called so far, sorted.
  std::vector<std::string> operators() const;
  /// Replaces the file in one step. The format is PyTorch's selective-build mapping, which SELECT reads.
  void write(const std::string& path) const;

 private:
  struct Call {
    std::string op;
    /// The dtypes and constants of the instances that ran.
    std::vector<std::string> parameters;
  };

  std::vector<Call> calls() const;

  uint64_t epoch_;
  bool running_ = true;
  std::vector<Call> final_calls_;
};

}  // namespace opmux
