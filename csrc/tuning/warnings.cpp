#include "warnings.h"

#include <opmux/tuning.h>

#include <cstdio>
#include <set>

#include "../core/process_state.h"

namespace opmux {
namespace {

struct Warnings {
  detail::Handler<TuningWarningHandler> handler;
  std::set<std::string> subjects;
};

Warnings& warnings() { return detail::process_wide<Warnings>(); }

}  // namespace

TuningWarningHandler set_tuning_warning_handler(TuningWarningHandler handler) {
  return warnings().handler.exchange(std::move(handler));
}

void detail::warn_once(const std::string& subject, const std::string& message) {
  if (const StateLock lock; !warnings().subjects.insert(subject).second) return;
  if (const auto handler = warnings().handler.get()) return (*handler)(message);
  std::fprintf(stderr, "opmux: warning: %s\n", message.c_str());
}

}  // namespace opmux
