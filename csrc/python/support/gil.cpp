#include "gil.h"

#include <opmux/detail/platform.h>

#include <chrono>
#include <thread>

namespace opmux::python {
namespace {

std::atomic<bool> gate_is_closed{false};
std::atomic<int> entries_inside{0};
thread_local int own_entries = 0;
/// The thread that closed the gate runs the remaining atexit handlers, which may still call operators.
thread_local bool closed_the_gate = false;

void leave_gate() {
  --own_entries;
  --entries_inside;
}

bool enter_gate() {
  ++entries_inside;
  ++own_entries;
  // A nested entry is always allowed: close_gate() is waiting for this thread to finish its work.
  if (!gate_is_closed || own_entries > 1 || (closed_the_gate && Py_IsInitialized() != 0)) return true;
  leave_gate();
  return false;
}

PyObject* close_gate(PyObject* /*self*/, PyObject* /*unused*/) {
  closed_the_gate = true;
  gate_is_closed = true;
  {
    const GilRelease unlocked;
    while (entries_inside > own_entries) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  run_queued_tasks();
  Py_RETURN_NONE;
}

/// PyGILState_Check() cannot be used: it returns true on every thread once a subinterpreter has existed.
bool holds_gil() {
  const PyThreadState* own = PyGILState_GetThisThreadState();
#if PY_VERSION_HEX >= 0x030D0000
  return own != nullptr && own == PyThreadState_GetUnchecked();
#else
  return own != nullptr && own == _PyThreadState_UncheckedGet();
#endif
}

struct QueuedTask {
  std::function<void()> run;
  QueuedTask* next;
};

/// A lock-free stack, with the newest task on top.
std::atomic<QueuedTask*> queue{nullptr};

void enqueue(std::function<void()> task) {
  auto* node = new (std::nothrow) QueuedTask{std::move(task), queue.load()};
  if (node == nullptr) return;
  while (!queue.compare_exchange_weak(node->next, node)) {
  }
  if (has_queued_tasks.exchange(true)) return;
  // If Python's own queue is full, the next operator call does the work.
  Py_AddPendingCall([](void*) { return run_queued_tasks_now(), 0; }, nullptr);
}

}  // namespace

void install_gate() {
  static PyMethodDef handler = {"close_gate", close_gate, METH_NOARGS, nullptr};
  Ref::import("atexit").attribute("register")(Ref::steal(PyCFunction_New(&handler, nullptr)));
  // The parent's other threads do not exist in a child, and would be waited for forever.
  detail::platform::after_fork_in_child([] { entries_inside = own_entries; });
}

GilAcquire::GilAcquire() {
  OPMUX_CHECK(enter_gate(), "Python is exiting, and can no longer be called");
  state_ = PyGILState_Ensure();
}

GilAcquire::~GilAcquire() {
  PyGILState_Release(state_);
  leave_gate();
}

GilRelease::~GilRelease() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is ending this daemon thread by unwinding it, which would run destructors without the GIL. Sleep instead,
    // as Python itself does from 3.14.
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

#ifdef Py_GIL_DISABLED
CriticalSection::CriticalSection() {
  static PyObject lock{};  // only its mutex is used
  PyCriticalSection_Begin(&section_, &lock);
}
#endif

void drop_reference(PyObject* object) noexcept {
  if (object == nullptr || !enter_gate()) return;
  // Inside the gate, since a __del__ may release the GIL, and an exiting interpreter would then unwind this thread.
  if (holds_gil()) {
    Py_DECREF(object);
  } else {
    enqueue([object] { Py_DECREF(object); });
  }
  leave_gate();
}

bool run_or_queue(std::function<void()> task) {
  if (!enter_gate()) return false;
  const struct Entry {
    ~Entry() { leave_gate(); }
  } entry;
  auto with_gil = [task = std::move(task)] {
    const GilAcquire locked;  // a queued task needs this too, so that an exiting interpreter waits for it
    task();
  };
  PyGILState_GetThisThreadState() != nullptr ? with_gil() : enqueue(std::move(with_gil));
  return true;
}

void run_queued_tasks_now() noexcept {
  has_queued_tasks = false;
  QueuedTask* oldest = nullptr;
  for (QueuedTask* node = queue.exchange(nullptr); node != nullptr;) {
    oldest = std::exchange(node, std::exchange(node->next, oldest));
  }
  while (oldest != nullptr) {
    const std::unique_ptr<QueuedTask> task(std::exchange(oldest, oldest->next));
    try {
      task->run();
    } catch (...) {
      set_python_error();
      PyErr_WriteUnraisable(nullptr);
    }
  }
}

SharedObject share(Ref object) { return {object.release(), drop_reference}; }

SharedObject share_callback(Ref object) {
  ++callback_count;
  return {object.release(), [](PyObject* callback) {
            --callback_count;
            drop_reference(callback);
          }};
}

}  // namespace opmux::python
