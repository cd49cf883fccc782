// Tells how a lookup goes.
#include <opmux/heuristics.h>

#include "registry.h"

namespace opmux {
namespace {

using detail::concat;

void add_proposals(Explanation& explanation, detail::KeyView wanted, const KernelInputs& inputs) try {
  const HeuristicPtr heuristic = detail::HeuristicRegistry::instance().find_instance(wanted);
  if (!heuristic) return;  // another thread has removed it
  explanation.configs = heuristic->get_template_configs(inputs, wanted.op_name);
  if (explanation.configs.empty() && !heuristic->should_run(inputs)) explanation.problem = "should_run() is false";
} catch (const Error& error) {
  explanation.problem = error.what();
}

std::string describe(const RegisteredHeuristic& winner) {
  return concat(winner.heuristic->name(), winner.is_override ? ", an override" : ",", " from ", winner.origin);
}

}  // namespace

Explanation explain(std::string_view template_name, std::string_view device_type, std::string_view op_name,
                    const KernelInputs& inputs) {
  const detail::KeyView wanted(template_name, device_type, op_name);
  const detail::RecordPtr winner = detail::HeuristicRegistry::instance().resolve(wanted);
  Explanation explanation;
  for (const detail::KeyView key : detail::lookup_order(wanted)) {
    explanation.keys_tried.push_back(key.owned());
    if (winner && key == winner->key) break;
  }
  if (!winner) return explanation;
  explanation.winner = *winner;
  explanation.rows = detail::HeuristicAccess::explain_rows(*winner->heuristic, device_type, inputs);
  add_proposals(explanation, wanted, inputs);
  return explanation;
}

std::string to_string(const Explanation& explanation) {
  std::string text = "keys tried:";
  for (const HeuristicKey& key : explanation.keys_tried) {
    const bool won = explanation.winner && &key == &explanation.keys_tried.back();
    text += concat("\n  ", key, ": ", won ? describe(*explanation.winner) : "nothing registered");
  }
  if (!explanation.rows.empty()) text += "\nrows:";
  for (const RowVerdict& verdict : explanation.rows) {
    text += concat("\n  ", verdict.row, verdict.matches ? " matches: " : " does not match: ", verdict.reason);
  }
  text += explanation.configs.empty() ? "\nconfigs: none" : "\nconfigs:";
  for (const Config& config : explanation.configs) text += concat("\n  ", config);
  return explanation.problem.empty() ? text : concat(text, "; ", explanation.problem);
}

}  // namespace opmux
