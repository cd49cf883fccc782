// The registry's changes. Each checks all that could be wrong before it touches anything.
#include "registry.h"

#include <algorithm>

#include "schema_rules.h"

namespace opmux::detail {
namespace {

std::vector<Kernel> generated_kernels(const Library& library) {
  size_t count = 0;
  for (const KernelTable* table : library.kernel_tables) count += table->kernels.size();
  std::vector<Kernel> kernels;
  kernels.reserve(count);
  for (const KernelTable* table : library.kernel_tables) {
    const std::string_view origin =
        Registry::instance().keep(concat("library ", library.name, " (", table->source, ")"));
    std::string_view key_name;
    Key key{};
    for (const GeneratedKernel& row : table->kernels) {
      if (std::exchange(key_name, row.key) != row.key) key = parse_key(row.key, false);
      kernels.push_back({Role::Kernel, key, row.wrapper, {}, row.op, row.name, origin, row.signature});
    }
  }
  return kernels;
}

void check_signature(const Kernel& kernel, const Schema& schema) {
  if (kernel.signature.empty() || kernel.signature == schema.signature) return;
  const std::string expected = kernel.wrapper != nullptr ? schema.signature : kernel_signature(schema);
  if (kernel.signature == expected) return;
  fail<TypeError>(schema.name, ": the ", kernel.key, " kernel from ", kernel.origin, " has the signature ",
                  kernel.signature, ", expected ", expected);
}

}  // namespace

Entry& Registry::entry_of(std::string_view name) {
  Entry*& entry = by_name_[name];
  if (entry == nullptr) entry = &entries_.emplace_back();
  return *entry;
}

void Registry::check_definition(const Library& library, const Schema& schema) const {
  const Entry* entry = find_entry(schema.name);
  if (entry == nullptr) return;
  if (entry->is_defined()) {
    OPMUX_CHECK(std::string_view(entry->schema().signature) == schema.signature, schema.name, ": library ",
                library.name, " defines it as ", schema.signature, ", but library ", entry->library, " defined it as ",
                entry->schema().signature);
  }
  for (const Kernel* early : entry->kernels) check_signature(*early, schema);
}

void Registry::check_kernel(const Kernel& kernel, const Schema* schema) const {
  if (schema != nullptr) check_signature(kernel, *schema);
  const Entry* entry = find_entry(kernel.op);
  const Kernel* first = nullptr;
  if (kernel.role == Role::Fallback) first = fallbacks_[static_cast<unsigned>(kernel.key)];
  if (kernel.role == Role::Kernel && entry != nullptr) first = entry->find_kernel(kernel.key);
  if (first == nullptr) return;
  fail(kernel.role == Role::Fallback ? "the fallback" : concat(kernel.op, ": the kernel"), " for ", kernel.key,
       " from ", kernel.origin, " is refused, since there is one from ", first->origin);
}

void Registry::check_library(const Library& library, const std::vector<Kernel>& kernels) const {
  for (const Definition& definition : library.definitions) check_definition(library, definition.schema);
  for (const Kernel& kernel : kernels) {
    const Entry* entry = find_entry(kernel.op);
    check_kernel(kernel, entry != nullptr && entry->is_defined() ? &entry->schema() : nullptr);
  }
}

const Operator& Registry::define(const Library& library, const Schema& schema) {
  Entry& entry = entry_of(schema.name);
  if (entry.is_defined()) return entry;
  entry.define(schema, library.name);
  defined_.push_back(&entry);
  entry_of(entry.name().substr(0, entry.name().find('.'))).overloads.push_back(&entry);
  entry.publish(fallbacks_, observers_ > 0);
  return entry;
}

const Kernel& Registry::store(Kernel kernel) {
  const Kernel& stored = kernels_.emplace_back(std::move(kernel));
  if (stored.role == Role::Fallback) {
    fallbacks_[static_cast<unsigned>(stored.key)] = &stored;
  } else {
    entry_of(stored.op).kernels.push_back(&stored);
  }
  return stored;
}

/// With an empty name, every operator.
void Registry::republish(std::string_view op) {
  if (!op.empty()) return entry_of(op).publish(fallbacks_, observers_ > 0);
  for (Entry& entry : entries_) entry.publish(fallbacks_, observers_ > 0);
}

std::string_view Registry::keep(std::string_view text) {
  const StateLock lock;
  return *texts_.emplace(text).first;
}

void Registry::add_library(const Library& library) {
  std::vector<Kernel> kernels = generated_kernels(library);
  const StateLock lock;
  const bool is_new = std::none_of(libraries_.begin(), libraries_.end(), [&](const Library* loaded) {
    return std::string_view(loaded->fingerprint) == library.fingerprint;
  });
  if (is_new) {
    check_library(library, kernels);
    by_name_.reserve(by_name_.size() + library.definitions.size());
    for (Kernel& kernel : kernels) republish(store(kernel).op);
    libraries_.push_back(&library);
  }
  for (const Definition& definition : library.definitions) definition.handle->bind(define(library, definition.schema));
}

void Registry::note_failure(std::string message) {
  const StateLock lock;
  failures_.push_back(std::move(message));
}

const Kernel& Registry::add_kernel(Kernel kernel, const std::shared_ptr<const BoxedKernel>& function) {
  const StateLock lock;
  const Entry* entry = find_entry(kernel.op);
  const Schema* schema = entry != nullptr && entry->is_defined() ? &entry->schema() : nullptr;
  if (kernel.role == Role::Override && schema == nullptr) fail_unknown(kernel.op);
  check_kernel(kernel, schema);
  kernel.function = function;
  const Kernel& stored = store(std::move(kernel));
  functions_[&stored] = function;
  republish(stored.op);
  return stored;
}

void Registry::remove_kernel(const Kernel& kernel) {
  std::shared_ptr<const BoxedKernel> function;  // outlives the lock, and the table entries that lead to it
  const StateLock lock;
  if (kernel.role == Role::Fallback) {
    fallbacks_[static_cast<unsigned>(kernel.key)] = nullptr;
  } else {
    std::vector<const Kernel*>& kernels = entry_of(kernel.op).kernels;
    kernels.erase(std::find(kernels.begin(), kernels.end(), &kernel));
  }
  republish(kernel.op);
  function = std::move(functions_.extract(&kernel).mapped());
}

void Registry::add_observers(int count) {
  const StateLock lock;
  observers_ += count;
  republish({});
}

}  // namespace opmux::detail
