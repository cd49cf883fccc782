// The process's one list of operators and kernels.
//
// Calls never come here: they read the tables that it publishes. Everyone else takes the StateLock.
#pragma once

#include <opmux/detail/library.h>
#include <opmux/registration.h>

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "../core/process_state.h"
#include "entry.h"

namespace opmux::detail {

class Registry {
 public:
  static Registry& instance() { return process_wide<Registry>(); }

  /// A copy that lasts for good. Equal texts share one.
  std::string_view keep(std::string_view text);
  void add_library(const Library& library);
  void note_failure(std::string message);
  const Kernel& add_kernel(Kernel kernel, const std::shared_ptr<const BoxedKernel>& function);
  void remove_kernel(const Kernel& kernel);
  /// Counts a recorder or the interceptor in or out. While there is any, all calls take the slow path.
  void add_observers(int count);

  const Operator& find(std::string_view name) const;
  std::vector<const Operator*> list(std::string_view name) const;
  std::vector<const Operator*> list_library(std::string_view name) const;
  std::vector<std::string> explain_unselected(std::string_view name) const;
  /// What serves each slot.
  std::array<const Kernel*, kSlotCount> resolve(const Operator& op) const;

 private:
  const Entry* find_entry(std::string_view name) const;
  /// Makes one if there is none. `name` must last for good.
  Entry& entry_of(std::string_view name);
  [[noreturn]] void fail_unknown(std::string_view name) const;
  void check_definition(const Library& library, const Schema& schema) const;
  void check_kernel(const Kernel& kernel, const Schema* schema) const;
  void check_library(const Library& library, const std::vector<Kernel>& kernels) const;
  const Operator& define(const Library& library, const Schema& schema);
  const Kernel& store(Kernel kernel);
  void republish(std::string_view op);

  std::deque<Entry> entries_;
  /// Apart from the large entries, so that a lookup among thousands stays in the cache.
  std::unordered_map<std::string_view, Entry*> by_name_;
  std::vector<const Operator*> defined_;
  std::deque<Kernel> kernels_;
  std::unordered_set<std::string> texts_;
  std::unordered_map<const Kernel*, std::shared_ptr<const BoxedKernel>> functions_;
  Fallbacks fallbacks_{};
  std::vector<const Library*> libraries_;
  std::vector<std::string> failures_;
  int observers_ = 0;
};

}  // namespace opmux::detail
