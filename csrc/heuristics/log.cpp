#include "log.h"

#include <opmux/detail/heuristic_cache.h>

#include <cstdio>

#include "registry.h"

namespace opmux {
namespace {

auto& log_handler() { return detail::process_wide<detail::Handler<HeuristicLogHandler>>(); }

void write(LogLevel level, const std::string& message) {
  if (const auto handler = log_handler().get()) return (*handler)(level, message);
  if (level == LogLevel::Error) std::fprintf(stderr, "opmux: %s\n", message.c_str());
}

}  // namespace

HeuristicLogHandler set_heuristic_log_handler(HeuristicLogHandler handler) {
  return log_handler().exchange(std::move(handler));
}

void detail::log_registration(const RegisteredHeuristic& added, const RegisteredHeuristic* replaced) {
  const std::string ending =
      replaced != nullptr ? concat(", replacing ", replaced->heuristic->name(), " from ", replaced->origin) : "";
  write(LogLevel::Info, concat("Registered template heuristic ", added.heuristic->name(), " for ", added.key, ending));
}

void detail::log_heuristic_miss(std::string_view template_name, std::string_view device_type,
                                std::string_view op_name) {
  std::vector<HeuristicKey> keys;
  for (const RecordPtr& record : HeuristicRegistry::instance().list()) keys.push_back(record->key);
  write(LogLevel::Error,
        concat("No template heuristic found for ", KeyView(template_name, device_type, op_name).owned(),
               ", so a fallback that yields no configs stands in. Registered: ", keys));
}

}  // namespace opmux
