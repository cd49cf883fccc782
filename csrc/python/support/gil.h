// Entering and leaving Python from C++, safely on any thread and while the interpreter exits.
//
// Python kills a thread that asks for the GIL during finalisation, and checking for finalisation first is a race. So
// every entry from C++ passes a gate. An atexit handler closes the gate, and waits for the threads inside to leave.
// On a free-threaded Python, "with the GIL" means attached to the interpreter, which excludes no other thread.
#pragma once

#include <opmux/schema.h>

#include <atomic>
#include <functional>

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

/// Guards the state that the GIL guards in other builds. It is released while its thread blocks, so it cannot deadlock.
class CriticalSection {
 public:
  CriticalSection();
  ~CriticalSection() { PyCriticalSection_End(&section_); }
  CriticalSection(const CriticalSection&) = delete;
  CriticalSection& operator=(const CriticalSection&) = delete;

 private:
  PyCriticalSection section_;
};
#else
inline constexpr bool kIsFreeThreaded = false;
struct [[maybe_unused]] CriticalSection {};
#endif

/// Py_DECREF for any thread. A thread without the GIL queues it instead of waiting, since the GIL's holder may be in a
/// kernel that waits for this thread. After the gate has closed, the object is leaked.
void drop_reference(PyObject* object) noexcept;

/// Runs `task` with the GIL. A thread that Python does not know queues it, as drop_reference() does, and an exception
/// from a queued task is reported as unraisable. Returns false, and runs nothing, after the gate has closed.
bool run_or_queue(std::function<void()> task);

inline std::atomic<bool> has_queued_tasks{false};
inline std::atomic<int> callback_count{0};

void run_queued_tasks_now() noexcept;
inline void run_queued_tasks() noexcept {
  if (has_queued_tasks.load(std::memory_order_relaxed)) run_queued_tasks_now();
}

SharedObject share(Ref object);

/// share() for an object that C++ will call. While any exists, operator calls always release the GIL, since a kernel
/// may wait for another thread that calls it.
SharedObject share_callback(Ref object);
inline bool has_callbacks() { return callback_count.load(std::memory_order_relaxed) != 0; }

/// Decides which calls of an operator release the GIL.
class GilPolicy {
 public:
  explicit GilPolicy(const Schema& schema) {
    if (schema.has(detail::Trait::AlwaysReleaseGil)) threshold_ = 0;
    if (schema.has(detail::Trait::NeverReleaseGil)) threshold_ = kNever;
  }

  bool releases(uint64_t elements) const { return elements >= threshold_ || (has_callbacks() && threshold_ != kNever); }

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  /// Releasing the GIL costs about 50 ns, about one percent of the cheapest kernel on this many elements.
  uint64_t threshold_ = 1U << 14U;
};

}  // namespace opmux::python
