// Recorder, which notes the operators and dtypes that a program uses.
#include <opmux/detail/platform.h>
#include <opmux/detail/small_vector.h>
#include <opmux/record.h>

#include <algorithm>
#include <atomic>

#include "kernel.h"

namespace opmux {
namespace {

// Each Recorder starts a new epoch, and each call stamps its operator with the newest epoch. A Recorder's operators are
// those stamped with its epoch or a later one, so a call needs no lock and no list of Recorders.
std::atomic<uint64_t> newest_epoch{0};

void renew(std::atomic<uint64_t>& stamp) {
  const uint64_t epoch = newest_epoch.load();
  uint64_t earlier = stamp.load();
  while (earlier < epoch && !stamp.compare_exchange_weak(earlier, epoch)) {
  }
}

std::vector<DType> dtypes_since(uint64_t epoch, const detail::Entry& entry) {
  std::vector<DType> dtypes;
  for (int i = 0; i < detail::kDTypeCount; ++i) {
    if (entry.dtype_used_in[i].load() >= epoch) dtypes.push_back(static_cast<DType>(i));
  }
  return dtypes;
}

}  // namespace

void detail::note_call(const Operator& op) { renew(static_cast<const Entry&>(op).called_in); }

void detail::note_dtype(const Operator& op, DType dtype) {
  renew(static_cast<const Entry&>(op).dtype_used_in[static_cast<size_t>(dtype)]);
}

Recorder::Recorder() : epoch_(++newest_epoch) { detail::add_observers(1); }

Recorder::~Recorder() {
  if (running_) detail::add_observers(-1);
}

void Recorder::stop() {
  if (!running_) return;
  final_calls_ = calls();
  running_ = false;
  detail::add_observers(-1);
}

std::vector<Recorder::Call> Recorder::calls() const {
  if (!running_) return final_calls_;
  std::vector<Call> calls;
  for (const Operator* op : list_operators()) {
    const auto& entry = static_cast<const detail::Entry&>(*op);
    if (entry.called_in.load() >= epoch_) calls.push_back({std::string(op->name()), dtypes_since(epoch_, entry)});
  }
  std::sort(calls.begin(), calls.end(), [](const Call& a, const Call& b) { return a.op < b.op; });
  return calls;
}

std::vector<std::string> Recorder::operators() const {
  const std::vector<Call> all = calls();
  std::vector<std::string> names(all.size());
  std::transform(all.begin(), all.end(), names.begin(), [](const Call& call) { return call.op; });
  return names;
}

void Recorder::write(const std::string& path) const {
  std::string operators;
  std::string kernels;
  for (const Call& call : calls()) {
    operators += detail::concat("  ", call.op, ": {include_all_overloads: false}\n");
    detail::SmallVector<std::string_view> dtypes;
    for (const DType dtype : call.dtypes) dtypes.push_back(detail::DTypeInfo::of(dtype).scalar_type);
    if (!dtypes.empty()) kernels += detail::concat("  ", call.op, ": ", dtypes, "\n");
  }
  std::string text = "# The operators that a program called, recorded by opmux.\ninclude_all_operators: false\n";
  text += operators.empty() ? "operators: {}\n" : "operators:\n" + operators;
  text += kernels.empty() ? "" : "kernel_metadata:\n" + kernels;
  detail::platform::replace_file(path, text);
}

}  // namespace opmux
