// The stand-in's state, and the functions through which tests read and change it.
#include "state.h"

namespace stand_in {

thread_local int current_device = 0;
thread_local Status last_error = NAME(Success);

State& state() {
  static auto* const all = new State;
  return *all;
}

Status fail(Status status) { return last_error = status; }

Status record(const std::string& action, Stream stream, const std::string& detail) {
  const auto number = reinterpret_cast<intptr_t>(stream);
  if (number != 0 && (number >= kFirstStreamOfSecondDevice) != (current_device == 1)) {
    return fail(NAME(ErrorInvalidResourceHandle));
  }
  state().has_context[current_device] = true;
  state().log += action + " " + std::to_string(current_device) + " " + std::to_string(number);
  state().log += (detail.empty() ? "" : " ") + detail + "\n";
  return NAME(Success);
}

}  // namespace stand_in

using stand_in::state;

extern "C" {

/// The lines since the last call. They are valid until the next.
const char* stand_in_take_log() {
  static std::string taken;
  taken = std::exchange(state().log, {});
  return taken.c_str();
}

int stand_in_current_device() { return stand_in::current_device; }
void stand_in_set_device(int index) { stand_in::current_device = index; }

/// Null ends the capture.
void stand_in_capture(stand_in::Stream stream) {
  state().captured = stream;
  ++state().capture_id;
}

/// As if all streams had run their work.
void stand_in_finish_work() { ++state().times_finished; }
int stand_in_live_events() { return state().live_events; }

bool stand_in_has_context(int index) { return state().has_context.at(index); }
/// As in a process that has not used a GPU yet.
void stand_in_forget_contexts() {
  for (std::atomic<bool>& each : state().has_context) each = false;
}
}
