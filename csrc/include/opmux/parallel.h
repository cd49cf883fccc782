// A parallel loop for CPU kernels, on the caller's threads or on opmux's own.
#pragma once

#include <opmux/config.h>

#include <cstdint>
#include <type_traits>

namespace opmux {
namespace detail {

/// Refers to any function of a range, without owning or copying it.
class RangeFunction {
 public:
  template <class Function, std::enable_if_t<std::is_invocable_v<const Function&, int64_t, int64_t>, int> = 0>
  RangeFunction(const Function& function) {
    if constexpr (std::is_function_v<Function>) {
      function_ = reinterpret_cast<const void*>(&function);
    } else {
      function_ = &function;
    }
    call_ = [](const void* erased, int64_t begin, int64_t end) {
      (*reinterpret_cast<Function*>(const_cast<void*>(erased)))(begin, end);
    };
  }

  void operator()(int64_t begin, int64_t end) const { call_(function_, begin, end); }

 private:
  const void* function_;
  void (*call_)(const void* function, int64_t begin, int64_t end);
};

OPMUX_API void run_in_parallel(int64_t begin, int64_t end, int64_t grain, RangeFunction function);

}  // namespace detail

/// Calls `function(first, last)` on ranges that cover [begin, end) once, in any order and on several threads, and waits
/// for them. If there are several ranges, each has `grain` items or more. An exception stops the loop early, and is
/// rethrown here. If the loop is shared among threads, one inside `function` stays on its range's thread.
///
/// Like fill(), it is a template that loses a tie with a program's own function of this name.
template <int&...>
void parallel_for(int64_t begin, int64_t end, int64_t grain, detail::RangeFunction function) {
  detail::run_in_parallel(begin, end, grain, function);
}

/// The most threads that a parallel_for() would use here: as many as a calling framework has, else OMP_NUM_THREADS,
/// else the cores that the process may use.
OPMUX_API int parallel_threads();

}  // namespace opmux
