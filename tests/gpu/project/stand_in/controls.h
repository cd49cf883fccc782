// How a test drives the stand-in, which it does not link: that is loaded with LD_PRELOAD.
#pragma once

#include <dlfcn.h>
#include <opmux/device.h>

#include <cstdint>
#include <sstream>
#include <string>
#include <vector>

#include "../../../support/harness.h"

namespace stand_in::controls {

using Lines = std::vector<std::string>;

inline constexpr opmux::Device kFirst(opmux::DeviceType::CUDA, 0);
inline constexpr opmux::Device kSecond(opmux::DeviceType::CUDA, 1);

template <class Function>
Function* control(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  CHECK(found != nullptr);
  return reinterpret_cast<Function*>(found);
}

inline void* stream(intptr_t number) { return reinterpret_cast<void*>(number); }
/// Null ends the capture.
inline void capture(void* captured) { control<void(void*)>("stand_in_capture")(captured); }
inline int current_device() { return control<int()>("stand_in_current_device")(); }
inline bool has_context(int index) { return control<bool(int)>("stand_in_has_context")(index); }
inline void forget_contexts() { control<void()>("stand_in_forget_contexts")(); }
inline void finish_work() { control<void()>("stand_in_finish_work")(); }
inline size_t pooled_bytes() { return control<size_t()>("stand_in_pooled_bytes")(); }

inline Lines lines_of(std::istream&& text) {
  Lines lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

/// A line for each request since the last look: the action, the current device, the stream and a detail.
inline Lines take_log() { return lines_of(std::istringstream(control<const char*()>("stand_in_take_log")())); }

}  // namespace stand_in::controls
