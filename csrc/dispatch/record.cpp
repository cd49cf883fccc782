// Recorder, which notes the operators, dtypes and constants that a program uses.
#include <opmux/detail/declaration.h>
#include <opmux/detail/platform.h>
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

std::string spell_choice(const detail::DeclaredConstant& constant, size_t choice) {
  if (choice == constant.listed.size()) return "other";
  const detail::Expression& literal = constant.listed[choice];
  if (literal.kind == detail::Expression::Kind::Boolean) return detail::concat(literal.integer != 0);
  return literal.text != nullptr ? literal.text : detail::concat(literal.integer);
}

/// As a selection file spells them.
std::vector<std::string> parameters_since(uint64_t epoch, const detail::Entry& entry) {
  std::vector<std::string> words;
  for (int i = 0; i < detail::kDTypeCount; ++i) {
    if (entry.dtype_used_in[i].load() >= epoch)
      words.emplace_back(detail::DTypeInfo::of(static_cast<DType>(i)).scalar_type);
  }
  for (size_t i = 0; i < entry.constant_used_in.size(); ++i) {
    const detail::DeclaredConstant& constant = entry.schema().declaration->constants[i];
    for (size_t choice = 0; choice < constant.choice_count(); ++choice) {
      if (entry.constant_used_in[i][choice].load() >= epoch)
        words.push_back(detail::concat(constant.name, "=", spell_choice(constant, choice)));
    }
  }
  return words;
}

}  // namespace

void detail::note_call(const Operator& op) { renew(static_cast<const Entry&>(op).called_in); }

void detail::note_dtype(const Operator& op, DType dtype) {
  renew(static_cast<const Entry&>(op).dtype_used_in[static_cast<size_t>(dtype)]);
}

void detail::note_constant(const Operator& op, size_t constant, size_t choice) {
  renew(static_cast<const Entry&>(op).constant_used_in[constant][choice]);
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
    if (entry.called_in.load() >= epoch_) calls.push_back({std::string(op->name()), parameters_since(epoch_, entry)});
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
    if (!call.parameters.empty()) kernels += detail::concat("  ", call.op, ": ", call.parameters, "\n");
  }
  std::string text = "# The operators that a program called, recorded by opmux.\ninclude_all_operators: false\n";
  text += operators.empty() ? "operators: {}\n" : "operators:\n" + operators;
  text += kernels.empty() ? "" : "kernel_metadata:\n" + kernels;
  detail::platform::replace_file(path, text);
}

}  // namespace opmux
