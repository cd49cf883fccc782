// Entering and leaving Python from C++, safely on any thread and while the interpreter exits.
//
// A thread that asks for the GIL during finalisation is killed, and asking whether that has begun is a race. So every
// entry from C++ passes a gate, which an atexit handler closes, and then waits for those inside to leave.
// On a free-threaded Python, "with the GIL" means attached to the interpreter, and excludes no other thread.
#pragma once

#include <opmux/schema.h>

#include <atomic>
#include <functional>
#include <memory>

#include "object.h"

namespace opmux::python {

/// Arranges for the gate to close at exit, and to be reset in a forked child.
void install_gate();

/// Holds the GIL for a scope, on any thread. Throws opmux::Error once the interpreter is exiting.
class GilAcquire {
 public:
  GilAcquire();
  ~GilAcquire();
  GilAcquire(const GilAcquire&) = delete;
  GilAcquire& operator=(const GilAcquire&) = delete;

 private:
  PyGILState_STATE state_;
};

/// Lets other threads run for a scope.
class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  ~GilRelease();
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

 private:
  PyThreadState* state_;
};

#ifdef Py_GIL_DISABLED
inline constexpr bool kIsFreeThreaded = true;

/// Guards what the GIL guards elsewhere. Like the GIL, it is let go while the thread waits, so it cannot deadlock.
class Exclusive {
 public:
  Exclusive();
  ~Exclusive() { PyCriticalSection_End(&section_); }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;

 private:
  PyCriticalSection section_;
};
#else
inline constexpr bool kIsFreeThreaded = false;
struct [[maybe_unused]] Exclusive {};
#endif

/// Gives up a reference on any thread. Without the GIL it is queued, not waited for: the thread that has the GIL may
/// be in a kernel that is waiting for this one. After the gate has closed, the object is left to the process's end.
void drop_reference(PyObject* object) noexcept;

/// Runs `task` with the GIL: at once on a thread that Python knows, and on any other by the same queue, for the same
/// reason. What a queued task throws is reported as unraisable. False, and not run, after the gate has closed.
bool run_or_queue(std::function<void()> task);

namespace detail {
inline std::atomic<bool> has_queued_references{false};
inline std::atomic<int> callback_count{0};
}  // namespace detail

void drop_queued_references_now() noexcept;
inline void drop_queued_references() noexcept {
  if (detail::has_queued_references.load(std::memory_order_relaxed)) drop_queued_references_now();
}

/// A reference that C++ may copy and destroy on any thread.
using SharedObject = std::shared_ptr<PyObject>;
SharedObject share(Ref object);

/// The same, for an object that C++ will call. While one exists, operator calls always release the GIL, since a kernel
/// may wait for another thread that calls it.
SharedObject share_callback(Ref object);
inline bool has_callbacks() { return detail::callback_count.load(std::memory_order_relaxed) != 0; }

/// Which calls of an operator release the GIL.
class GilPolicy {
 public:
  explicit GilPolicy(const Schema& schema) {
    if (schema.has(opmux::detail::Trait::AlwaysReleaseGil)) threshold_ = 0;
    if (schema.has(opmux::detail::Trait::NeverReleaseGil)) threshold_ = kNever;
  }

  bool releases(uint64_t elements) const { return elements >= threshold_ || (has_callbacks() && threshold_ != kNever); }

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  /// Releasing the GIL costs about 50 ns, which from here on is about one percent of the cheapest kernel.
  uint64_t threshold_ = 1U << 14U;
};

}  // namespace opmux::python
