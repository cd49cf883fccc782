// Lookups in the registry.
#include <opmux/registration.h>

#include "registry.h"

namespace opmux {
namespace detail {
namespace {

std::string unselected_message(std::string_view op, std::string_view selection) {
  return concat(op, " is not in this build: the selection in ", selection, " leaves it out");
}

/// The names in `library.unselected` that are `name`, or if asked its overloads.
std::vector<std::string_view> find_unselected(const Library& library, std::string_view name, bool with_overloads) {
  const std::string start = concat(" ", name);
  std::vector<std::string_view> found;
  for (const std::string_view line : library.unselected) {
    for (size_t at = line.find(start); at != std::string_view::npos; at = line.find(start, at + 1)) {
      const std::string_view op = line.substr(at + 1, line.find(' ', at + 1) - at - 1);
      if (op == name || (with_overloads && op[name.size()] == '.')) found.push_back(op);
    }
  }
  return found;
}

std::string_view reason_for(const Kernel& kernel) {
  if (kernel.role == Role::Override) return "override";
  if (kernel.role == Role::Fallback) return "fallback";
  return is_composite(kernel.key) ? "composite" : "kernel";
}

}  // namespace

const Entry* Registry::find_entry(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

void Registry::fail_unknown(std::string_view name) const {
  for (const Library* library : libraries_) {
    if (!find_unselected(*library, name, false).empty()) fail_unselected(name, library->selection);
  }
  std::string message = concat("there is no operator ", name);
  if (const Entry* similar = find_entry(name.substr(0, name.find('.')))) {
    for (const Operator* op : similar->overloads)
      message += concat(op == similar->overloads[0] ? "; there is " : ", ", op->name());
  }
  for (const std::string& failure : failures_) message += concat("\nA library failed to register: ", failure);
  throw Error(message);
}

const Operator& Registry::find(std::string_view name) const {
  const StateLock lock;
  const Entry* entry = find_entry(name);
  if (entry == nullptr || !entry->is_defined()) fail_unknown(name);
  return *entry;
}

std::vector<const Operator*> Registry::list(std::string_view name) const {
  const StateLock lock;
  if (name.empty()) return defined_;
  const Entry* entry = find_entry(name);
  return entry != nullptr ? entry->overloads : std::vector<const Operator*>();
}

std::vector<const Operator*> Registry::list_library(std::string_view name) const {
  const StateLock lock;
  std::string loaded;
  for (const Library* library : libraries_) {
    loaded += concat(loaded.empty() ? "; there is " : ", ", library->name);
    if (library->name != name) continue;
    std::vector<const Operator*> operators;
    for (const Definition& definition : library->definitions) operators.push_back(find_entry(definition.schema.name));
    return operators;
  }
  for (const std::string& failure : failures_) loaded += concat("\nA library failed to register: ", failure);
  fail("no library named `", name, "` is linked or loaded", loaded);
}

std::vector<std::string> Registry::explain_unselected(std::string_view name) const {
  const StateLock lock;
  std::vector<std::string> sentences;
  for (const Library* library : libraries_) {
    for (const std::string_view op : find_unselected(*library, name, true)) {
      sentences.push_back(unselected_message(op, library->selection));
    }
  }
  return sentences;
}

std::array<const Kernel*, kSlotCount> Registry::resolve(const Operator& op) const {
  const StateLock lock;
  std::array<const Kernel*, kSlotCount> kernels{};
  for (unsigned slot = 0; slot < kSlotCount; ++slot)
    kernels[slot] = static_cast<const Entry&>(op).resolve(slot, fallbacks_);
  return kernels;
}

void fail_unselected(std::string_view op, std::string_view selection) {
  throw NotImplementedError(unselected_message(op, selection));
}

std::vector<const Operator*> operators_of_library(std::string_view name) {
  return Registry::instance().list_library(name);
}

std::vector<std::string> explain_unselected(std::string_view name) {
  return Registry::instance().explain_unselected(name);
}

}  // namespace detail

const Operator& find_operator(std::string_view name) { return detail::Registry::instance().find(name); }

std::vector<const Operator*> list_operators(std::string_view name) { return detail::Registry::instance().list(name); }

std::vector<KernelInfo> dispatch_table(const Operator& op) {
  using detail::concat;
  const auto kernels = detail::Registry::instance().resolve(op);
  std::vector<KernelInfo> rows;
  for (unsigned slot = 0; slot < detail::device_type_count(); ++slot) {
    const auto backend = static_cast<DeviceType>(slot);
    if (backend == DeviceType::Undefined) continue;
    const detail::Kernel* kernel = kernels[slot];
    rows.push_back(kernel == nullptr ? KernelInfo{concat(backend), "missing", "", "", ""}
                                     : KernelInfo{concat(backend), concat(detail::reason_for(*kernel)),
                                                  concat(kernel->key), concat(kernel->name), concat(kernel->origin)});
  }
  return rows;
}

}  // namespace opmux
