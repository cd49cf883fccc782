// Graph capture and replay. A graph is the copies and emulated kernels that its stream was given, in order.
#include "state.h"

using namespace stand_in;

namespace {

Graph& graph_of(void* handle) { return *static_cast<Graph*>(handle); }

}  // namespace

extern "C" void stand_in_submit(Stream stream, const std::function<void()>& work) {
  if (state().graph == nullptr || stream != state().captured) return work();
  state().graph->push_back(work);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendors name them differently

Status NAME(StreamBeginCapture)(Stream stream, NAME(StreamCaptureMode) /*mode*/) {
  if (stream == nullptr || state().captured != nullptr) return fail(NAME(ErrorStreamCaptureUnsupported));
  state().captured = stream;
  state().graph = new Graph;
  ++state().capture_id;
  return NAME(Success);
}

Status NAME(StreamEndCapture)(Stream stream, NAME(Graph_t) * graph) {
  *graph = reinterpret_cast<NAME(Graph_t)>(std::exchange(state().graph, nullptr));
  return std::exchange(state().captured, nullptr) == stream ? NAME(Success) : fail(NAME(ErrorStreamCaptureUnmatched));
}

Status NAME(GraphInstantiateWithFlags)(NAME(GraphExec_t) * replay, NAME(Graph_t) graph, unsigned long long /*flags*/) {
  return *replay = reinterpret_cast<NAME(GraphExec_t)>(new Graph(graph_of(graph))), NAME(Success);
}

Status NAME(GraphLaunch)(NAME(GraphExec_t) replay, Stream stream) {
  for (const std::function<void()>& work : graph_of(replay)) work();
  return record("replay", stream);
}

Status NAME(GraphGetNodes)(NAME(Graph_t) graph, NAME(GraphNode_t) * /*nodes*/, size_t* count) {
  return *count = graph_of(graph).size(), NAME(Success);
}

Status NAME(GraphDestroy)(NAME(Graph_t) graph) { return delete &graph_of(graph), NAME(Success); }
Status NAME(GraphExecDestroy)(NAME(GraphExec_t) replay) { return delete &graph_of(replay), NAME(Success); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
