// What the files of this folder share with each other and with the tuner. registry.cpp has the overview.
#pragma once

#include <opmux/detail/architecture.h>
#include <opmux/detail/compiled_heuristics.h>
#include <opmux/heuristics.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace opmux::detail {

/// A non-owning HeuristicKey.
struct KeyView {
  KeyView(std::string_view template_text, std::string_view device, std::string_view op)
      : template_name(template_text), device_type(device), op_name(op) {}
  KeyView(const HeuristicKey& key) : KeyView(key.template_name, key.device_type, key.op_name) {}

  HeuristicKey owned() const { return {std::string(template_name), std::string(device_type), std::string(op_name)}; }
  int compare(const KeyView& other) const {
    if (const int order = template_name.compare(other.template_name)) return order;
    if (const int order = device_type.compare(other.device_type)) return order;
    return op_name.compare(other.op_name);
  }
  bool operator==(const KeyView& other) const { return compare(other) == 0; }

  std::string_view template_name;
  std::string_view device_type;
  std::string_view op_name;
};

struct KeyOrder {
  using is_transparent = void;
  bool operator()(KeyView a, KeyView b) const { return a.compare(b) < 0; }
};

using RecordPtr = std::shared_ptr<const RegisteredHeuristic>;

// registry.cpp

/// The keys that a lookup tries, most specific first. There are fewer than four if `wanted` has an empty part.
std::vector<KeyView> lookup_order(KeyView wanted);

/// The records that lookups see, sorted by key.
std::vector<RecordPtr> registered_heuristics();

/// Advances heuristic_generation(), for a change outside the registry that affects which config a call gets.
void invalidate_cached_choices();

// rows.cpp

/// One heuristic for each distinct key among the rows of a library.
std::vector<RecordPtr> heuristics_of_rows(const Library& library, const HeuristicTable& table);

struct TemplateRows;

/// The heuristics that replace some of `registered`, so that the loaded rows come before what their keys have now.
std::vector<RecordPtr> heuristics_with_rows(TemplateRows loaded, Span<const RecordPtr> registered,
                                            const std::string& origin);

bool is_made_of_rows(const RegisteredHeuristic& record);
void forget_compiled_template(const std::string& name);

std::vector<Config> configs_of(const KernelInstances& instances);

void log_late_library(std::string_view library, std::string_view template_name);

}  // namespace opmux::detail
