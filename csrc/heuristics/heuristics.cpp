// The ways into the heuristic registry.
#include <opmux/detail/heuristic_cache.h>
#include <opmux/heuristics.h>

#include "log.h"
#include "registry.h"

namespace opmux {
namespace {

using detail::HeuristicRegistry;
using detail::RecordPtr;

std::string key_part(std::optional<std::string_view> name, std::string_view what) {
  OPMUX_CHECK(!name || !name->empty(), "a heuristic's ", what, " cannot be empty");
  return std::string(name.value_or(""));
}

RecordPtr make_record(HeuristicClassPtr heuristic, std::string_view template_name,
                      std::optional<std::string_view> device_type, std::optional<std::string_view> op_name,
                      std::string origin, bool is_override) {
  if (!heuristic) detail::fail<TypeError>("the heuristic class from ", origin, " is null");
  HeuristicKey key{key_part(template_name, "template name"), key_part(device_type, "device type"),
                   key_part(op_name, "op name")};
  return std::make_shared<const RegisteredHeuristic>(
      RegisteredHeuristic{std::move(key), std::move(heuristic), std::move(origin), is_override});
}

}  // namespace

bool register_template_heuristic(HeuristicClassPtr heuristic, std::string_view template_name,
                                 std::optional<std::string_view> device_type, bool enabled,
                                 std::optional<std::string_view> op_name, Origin origin) {
  if (!enabled) return false;
  const RecordPtr record =
      make_record(std::move(heuristic), template_name, device_type, op_name, std::move(origin.text), false);
  detail::log_registration(*record, HeuristicRegistry::instance().add(record).get());
  return true;
}

const std::atomic<uint64_t>& detail::heuristic_generation() { return HeuristicRegistry::instance().generation(); }

HeuristicPtr detail::find_heuristic(std::string_view template_name, std::string_view device_type,
                                    std::string_view op_name) {
  return HeuristicRegistry::instance().find_instance({template_name, device_type, op_name});
}

HeuristicPtr get_template_heuristic(std::string_view template_name, std::string_view device_type,
                                    std::string_view op_name) {
  if (HeuristicPtr found = detail::find_heuristic(template_name, device_type, op_name)) return found;
  detail::log_heuristic_miss(template_name, device_type, op_name);
  return std::make_shared<const TemplateConfigHeuristics>();
}

HeuristicClassPtr get_registered_heuristic_class(std::string_view template_name, std::string_view device_type,
                                                 std::string_view op_name) {
  const RecordPtr winner = HeuristicRegistry::instance().resolve({template_name, device_type, op_name});
  return winner ? winner->heuristic : nullptr;
}

void clear_registry() { HeuristicRegistry::instance().clear(); }

HeuristicScope override_template_heuristics(std::optional<std::string_view> device_type,
                                            Span<const TemplateOpPair> template_op_pairs,
                                            const HeuristicClassPtr& heuristic, const Origin& origin) {
  std::vector<RecordPtr> records;
  for (const auto& [template_name, op_name] : template_op_pairs) {
    records.push_back(make_record(heuristic, template_name, device_type, op_name, origin.text, true));
  }
  return HeuristicScope(detail::ScopeId{HeuristicRegistry::instance().begin_override(records)});
}

HeuristicScope snapshot_registry() {
  return HeuristicScope(detail::ScopeId{HeuristicRegistry::instance().begin_snapshot()});
}

void HeuristicScope::end() noexcept {
  if (id_ != 0) HeuristicRegistry::instance().end_scope(std::exchange(id_, 0));
}

std::vector<RegisteredHeuristic> list_template_heuristics() {
  std::vector<RegisteredHeuristic> listing;
  for (const RecordPtr& record : HeuristicRegistry::instance().list()) listing.push_back(*record);
  return listing;
}

std::string to_string(const HeuristicKey& key) {
  const auto shown = [](const std::string& part) { return part.empty() ? "*" : part.c_str(); };
  return detail::concat("(", key.template_name, ", ", shown(key.device_type), ", ", shown(key.op_name), ")");
}

}  // namespace opmux
