// The calls that the GPU layer makes. The vendor's header declares each of them, and so checks the signature.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "state.h"

using namespace stand_in;

namespace {

constexpr Status kSuccess = NAME(Success);

int core_count(int index) { return index == 0 ? 108 : 132; }

/// So that the tests can also take the path for a GPU without them.
bool has_memory_pools() { return std::getenv("STAND_IN_WITHOUT_POOLS") == nullptr; }  // NOLINT(concurrency-mt-unsafe)

Status report_capture(Stream stream, NAME(StreamCaptureStatus) * status, unsigned long long* id) {
  const bool is_captured = stream != nullptr && stream == state().captured;
  *status = is_captured ? NAME(StreamCaptureStatusActive) : NAME(StreamCaptureStatusNone);
  *id = state().capture_id;
  return kSuccess;
}

struct Event {
  bool has_timing;
  int device;
  Stream stream = nullptr;
  double microseconds = -1;
  int64_t times_finished = -1;
};

Event& event_of(NAME(Event_t) handle) { return *reinterpret_cast<Event*>(handle); }

/// As any call does before ROCm 7.
void erase_last_error() {
#ifdef OPMUX_GPU_ROCM
  last_error = kSuccess;
#endif
}

Status synchronise(const char* action, Stream stream) {
  if (stream != nullptr && stream == state().captured) return fail(NAME(ErrorStreamCaptureUnsupported));
  state().timeline.synchronise();
  release_pooled_memory();
  return record(action, stream);
}

#ifdef OPMUX_GPU_CUDA
Status find_in_driver(const char* name, void** function) {
  const auto get_context_state = [](int index, unsigned* /*flags*/, int* is_active) {
    return *is_active = state().has_context.at(index) ? 1 : 0, 0;
  };
  const bool is_known = std::strcmp(name, "cuDevicePrimaryCtxGetState") == 0;
  return *function = is_known ? reinterpret_cast<void*>(+get_context_state) : nullptr, kSuccess;
}
#endif

template <class Properties>
Status name_device(Properties& device, int index) {
  std::snprintf(device.name, sizeof(device.name), "Stand-in %d", index);
  device.multiProcessorCount = core_count(index);
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendors name them differently

Status NAME(GetLastError)() { return std::exchange(last_error, kSuccess); }
const char* NAME(GetErrorString)(Status /*status*/) { return "the stand-in refuses"; }
const char* NAME(GetErrorName)(Status status) {
  if (status == NAME(ErrorInvalidConfiguration)) return "InvalidConfiguration";
  return status == NAME(ErrorMemoryAllocation) ? "MemoryAllocation" : "InvalidUse";
}

Status NAME(GetDeviceCount)(int* count) { return *count = kDeviceCount, kSuccess; }
Status NAME(GetDevice)(int* index) {
  erase_last_error();
  return *index = current_device, kSuccess;
}
Status NAME(SetDevice)(int index) {
  if (index < 0 || index >= kDeviceCount) return fail(NAME(ErrorInvalidDevice));
  current_device = index;
  state().has_context[index] = true;
  return kSuccess;
}

#ifdef OPMUX_GPU_CUDA
Status cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int index) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return *value = 8 + index, kSuccess;
    case cudaDevAttrComputeCapabilityMinor: return *value = 0, kSuccess;
    case cudaDevAttrMultiProcessorCount: return *value = core_count(index), kSuccess;
    case cudaDevAttrWarpSize: return *value = 32, kSuccess;
    case cudaDevAttrMemoryPoolsSupported: return *value = has_memory_pools() ? 1 : 0, kSuccess;
    default: return fail(cudaErrorInvalidValue);
  }
}

Status cudaGetDeviceProperties(cudaDeviceProp* device, int index) {
  *device = {};
  device->major = 8 + index;
  device->warpSize = 32;
  device->maxThreadsPerMultiProcessor = 2048;
  device->totalGlobalMem = kMemoryBytes;
  return name_device(*device, index);
}

Status cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                        unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* /*found*/) {
  return find_in_driver(name, function);
}

Status cudaStreamGetCaptureInfo(Stream stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                                cudaGraph_t* /*graph*/, const cudaGraphNode_t** /*dependencies*/,
                                const cudaGraphEdgeData** /*edges*/, size_t* /*count*/) {
  return report_capture(stream, status, id);
}
#else
Status hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int /*index*/) {
  *value = has_memory_pools() ? 1 : 0;
  return attribute == hipDeviceAttributeMemoryPoolsSupported ? kSuccess : fail(hipErrorInvalidValue);
}

Status hipGetDeviceProperties(hipDeviceProp_t* device, int index) {
  std::snprintf(device->gcnArchName, sizeof(device->gcnArchName), "%s:sramecc+:xnack-",
                index == 0 ? "gfx908" : "gfx90a");
  device->warpSize = 64;
  return name_device(*device, index);
}

Status hipStreamGetCaptureInfo(Stream stream, hipStreamCaptureStatus* status, unsigned long long* id) {
  return report_capture(stream, status, id);
}
#endif

Status NAME(ThreadExchangeStreamCaptureMode)(NAME(StreamCaptureMode) * /*mode*/) { return kSuccess; }

Status NAME(MemcpyAsync)(void* to, const void* from, size_t bytes, NAME(MemcpyKind) kind, Stream stream) {
  stand_in_submit(stream, [=] { std::memcpy(to, from, bytes); });
  if (kind == NAME(MemcpyDeviceToDevice)) return record("copy", stream, std::to_string(bytes));
  return record(kind == NAME(MemcpyHostToDevice) ? "upload" : "download", stream, std::to_string(bytes));
}

Status NAME(MemsetAsync)(void* to, int byte, size_t bytes, Stream stream) {
  state().timeline.clear_memory(bytes);
  // Only the tuner clears more, and never reads it.
  if (bytes < kMemoryBytes / 16) stand_in_submit(stream, [=] { std::memset(to, byte, bytes); });
  return record("set", stream, std::to_string(bytes));
}

Status NAME(MemcpyPeerAsync)(void* to, int to_index, const void* from, int from_index, size_t bytes, Stream stream) {
  std::memcpy(to, from, bytes);
  return record("copy_peer", stream, std::to_string(from_index) + "->" + std::to_string(to_index));
}

Status NAME(StreamCreateWithFlags)(Stream* stream, unsigned /*flags*/) {
  const intptr_t number = 7 + current_device * kFirstStreamOfSecondDevice;
  return *stream = reinterpret_cast<Stream>(number), kSuccess;  // NOLINT(performance-no-int-to-ptr)
}
Status NAME(StreamDestroy)(Stream /*stream*/) { return kSuccess; }
Status NAME(StreamSynchronize)(Stream stream) { return synchronise("synchronise", stream); }
Status NAME(DeviceSynchronize)() {
  if (state().captured != nullptr) std::abort();  // it would invalidate the capture
  ++state().times_finished;
  return synchronise("synchronise_device", nullptr);
}

// An event remembers where and when it was recorded. Only one with timing shows in the log.

Status NAME(EventCreateWithFlags)(NAME(Event_t) * event, unsigned flags) {
  *event = reinterpret_cast<NAME(Event_t)>(new Event{(flags & NAME(EventDisableTiming)) == 0, current_device});
  ++state().live_events;
  return kSuccess;
}
Status NAME(EventDestroy)(NAME(Event_t) event) {
  --state().live_events;
  return delete &event_of(event), kSuccess;
}
Status NAME(EventRecord)(NAME(Event_t) handle, Stream stream) {
  erase_last_error();
  Event& event = event_of(handle);
  if (event.device != current_device) return fail(NAME(ErrorInvalidResourceHandle));
  event.stream = stream;
  event.microseconds = state().timeline.now();
  event.times_finished = state().times_finished;
  return event.has_timing ? record("mark_time", stream) : kSuccess;
}
Status NAME(EventSynchronize)(NAME(Event_t) event) { return synchronise("synchronise", event_of(event).stream); }
Status NAME(EventQuery)(NAME(Event_t) event) {
  state().has_context[current_device] = true;
  return event_of(event).times_finished < state().times_finished ? kSuccess : fail(NAME(ErrorNotReady));
}
Status NAME(EventElapsedTime)(float* milliseconds, NAME(Event_t) start, NAME(Event_t) stop) {
  for (const Event& event : {event_of(start), event_of(stop)}) {
    if (!event.has_timing || event.microseconds < 0) return fail(NAME(ErrorInvalidResourceHandle));
  }
  return *milliseconds = static_cast<float>(event_of(stop).microseconds - event_of(start).microseconds) / 1000,
         kSuccess;
}
Status NAME(StreamWaitEvent)(Stream stream, NAME(Event_t) handle, unsigned /*flags*/) {
  const Event& event = event_of(handle);
  return record("wait", stream,
                "for " + std::to_string(event.device) + " " + std::to_string(reinterpret_cast<intptr_t>(event.stream)));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
