// The registry of operators and kernels.
//
// Each operator has an Entry, with a cold list of registered kernels and two hot tables that are computed from it: one
// slot for each device type, holding a typed function and a Kernel. A call finds its device (detail/call_device.h),
// loads that slot and jumps to a generated wrapper, without a lock and without coming here. Hand-written kernels,
// fallbacks, missing kernels, recording and tuning all use the slow path in call.cpp instead: their typed slot holds a
// function that boxes the arguments.
//
// Every change takes the StateLock, checks all that could be wrong, edits the list, and then recomputes the tables.
#include <opmux/detail/declaration.h>
#include <opmux/detail/library.h>
#include <opmux/registration.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "../core/process_state.h"
#include "call.h"
#include "kernel.h"

namespace opmux {
namespace detail {

// Keys

namespace {

constexpr std::string_view kCompositeNames[] = {
    "CompositeExplicitAutogradNonFunctional",
    "CompositeExplicitAutograd",
    "CompositeImplicitAutograd",
};

/// Unless `must_exist` is set, an unknown name adds a device type.
Key parse_key(std::string_view name, bool must_exist) {
  for (unsigned i = 0; i < std::size(kCompositeNames); ++i) {
    if (name == kCompositeNames[i]) return static_cast<Key>(kSlotCount + i);
  }
  OPMUX_CHECK(name.rfind("Composite", 0) != 0, "unknown key `", name, "`; the composite keys are ",
              Span<const std::string_view>(kCompositeNames));
  if (must_exist) parse_device(name);
  return static_cast<Key>(device_type(name));
}

}  // namespace

std::string_view to_string(Key key) {
  const auto index = static_cast<unsigned>(key);
  return is_composite(key) ? kCompositeNames[index - kSlotCount] : to_string(static_cast<DeviceType>(index));
}

const Kernel& missing_kernel() { return process_wide<const Kernel>(); }

// One operator's tables

void Entry::define(const Schema& defining, const char* library_name) {
  plain_kinds_storage_.reserve(defining.arguments.size());
  for (const Argument& argument : defining.arguments) plain_kinds_storage_.push_back(plain_kinds(*argument.type));
  plain_kinds_ = plain_kinds_storage_.data();
  if (defining.declaration != nullptr) {
    for (const DeclaredConstant& constant : defining.declaration->constants)
      constant_used_in.emplace_back(constant.choice_count());
  }
  call_typed_ = defining.adapters->call_typed;
  boxing_function_ = defining.adapters->boxing_function();
  argument_count_ = static_cast<uint32_t>(defining.arguments.size());
  result_count_ = static_cast<uint32_t>(defining.results.size());
  returns_arguments_ = defining.has(Trait::ReturnsArguments);
  schema_ = &defining;
  library = library_name;
}

const Kernel* Entry::find_kernel(Key key) const {
  for (const Kernel* kernel : kernels) {
    if (kernel->key == key && kernel->role == Role::Kernel) return kernel;
  }
  return nullptr;
}

const Kernel* Entry::find_active(Key key) const {
  for (auto newest = kernels.rbegin(); newest != kernels.rend(); ++newest) {
    if ((*newest)->key == key && (*newest)->role == Role::Override) return *newest;
  }
  return find_kernel(key);
}

const Kernel* Entry::find_composite() const {
  for (const Key key : {Key::NonFunctional, Key::Explicit, Key::Implicit}) {
    if (const Kernel* kernel = find_active(key)) return kernel;
  }
  return nullptr;
}

/// The backend for a call that names no device: the only one that has kernels, or else the CPU. Meta does not count.
unsigned Entry::only_backend() const {
  unsigned backends = 0;
  for (const Kernel* kernel : kernels) {
    if (kernel->key != static_cast<Key>(DeviceType::Meta)) backends |= 1U << static_cast<unsigned>(kernel->key);
  }
  return __builtin_popcount(backends) == 1 ? __builtin_ctz(backends) : static_cast<unsigned>(DeviceType::CPU);
}

const Kernel* Entry::resolve(unsigned slot, const Fallbacks& fallbacks) const {
  if (slot == static_cast<unsigned>(DeviceType::Undefined)) return nullptr;
  if (const Kernel* own = find_active(static_cast<Key>(slot))) return own;
  if (const Kernel* composite = find_composite()) return composite;
  return slot == kNoDeviceSlot ? resolve(only_backend(), fallbacks) : fallbacks[slot];
}

void Entry::publish(const Fallbacks& fallbacks, bool is_observed) {
  if (!is_defined()) return;
  observed_.store(is_observed, std::memory_order_relaxed);
  const Kernel& missing = missing_kernel();
  for (unsigned slot = 0; slot < kSlotCount; ++slot) {
    const Kernel* found = resolve(slot, fallbacks);
    const Kernel& serving = found != nullptr ? *found : missing;
    boxed_[slot].store(&serving, std::memory_order_release);
    typed_[slot].store(serving.wrapper != nullptr && !is_observed ? serving.wrapper : boxing_function_,
                       std::memory_order_release);
  }
}

// The registry

namespace {

std::string unselected_message(std::string_view op, std::string_view selection) {
  return concat(op, " is not in this build: the selection in ", selection, " leaves it out");
}

/// The entries of `library.unselected` that equal `name` or, with `with_overloads`, are overloads of it.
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

void check_signature(const Kernel& kernel, const Schema& schema) {
  if (kernel.signature.empty() || kernel.signature == schema.signature) return;
  const std::string expected = kernel.wrapper != nullptr ? schema.signature : kernel_signature(schema);
  if (kernel.signature == expected) return;
  fail<TypeError>(schema.name, ": the ", kernel.key, " kernel from ", kernel.origin, " has the signature ",
                  kernel.signature, ", expected ", expected);
}

template <class Item, class Unwanted>
void remove_from(std::vector<Item>& items, Unwanted unwanted) {
  items.erase(std::remove(items.begin(), items.end(), unwanted), items.end());
}

class Registry {
 public:
  static Registry& instance() { return process_wide<Registry>(); }

  /// A permanent copy of `text`, which equal strings share.
  std::string_view intern(std::string_view text) {
    const StateLock lock;
    return *texts_.emplace(text).first;
  }

  void add_library(const Library& library) {
    std::vector<Kernel> kernels = generated_kernels(library);
    const StateLock lock;
    if (retired_.count(&library) != 0) return;
    const bool is_new = std::none_of(libraries_.begin(), libraries_.end(), [&](const Library* loaded) {
      return std::string_view(loaded->fingerprint) == library.fingerprint;
    });
    if (is_new) {
      check_library(library, kernels);
      by_name_.reserve(by_name_.size() + library.definitions.size());
      for (Kernel& kernel : kernels) republish(store(kernel).op);
      libraries_.push_back(&library);
    }
    for (const Definition& definition : library.definitions)
      definition.handle->bind(define(library, definition.schema));
  }

  void retire(const Library& library) {
    const StateLock lock;
    retired_.insert(&library);
    remove_from(libraries_, &library);
    for (const Definition& definition : library.definitions) {
      const Entry* entry = find_entry(definition.schema.name);
      if (entry != nullptr && entry->is_defined() && &entry->schema() == &definition.schema) undefine(*entry);
    }
    // What is still found by name belongs to another library, to which this one only added a kernel.
    for (const KernelTable* table : library.kernel_tables) {
      for (const GeneratedKernel& row : table->kernels) {
        const Entry* entry = find_entry(row.op);
        const Kernel* kernel = entry != nullptr ? entry->find_kernel(parse_key(row.key, false)) : nullptr;
        if (kernel == nullptr || kernel->wrapper != row.wrapper) continue;
        remove_from(entry_of(row.op).kernels, kernel);
        republish(row.op);
      }
    }
  }

  bool has_library(std::string_view name) const {
    const StateLock lock;
    return std::any_of(libraries_.begin(), libraries_.end(), [&](const Library* each) { return each->name == name; });
  }

  void note_failure(std::string message) {
    const StateLock lock;
    failures_.push_back(std::move(message));
  }

  const Kernel& add_kernel(Kernel kernel, const std::shared_ptr<const BoxedKernel>& function) {
    const StateLock lock;
    const Entry* entry = find_entry(kernel.op);
    const Schema* schema = entry != nullptr && entry->is_defined() ? &entry->schema() : nullptr;
    if (kernel.role == Role::Override && schema == nullptr) fail_unknown(kernel.op);
    check_kernel(kernel, schema);
    kernel.function = function;
    const Kernel& stored = store(std::move(kernel));
    by_hand_[&stored] = {function, stored.role == Role::Fallback ? nullptr : &entry_of(stored.op)};
    republish(stored.op);
    return stored;
  }

  void remove_kernel(const Kernel& kernel) {
    ByHand removed;  // its function is destroyed after the tables have changed and the lock is released
    const StateLock lock;
    removed = std::move(by_hand_.extract(&kernel).mapped());
    if (kernel.role == Role::Fallback) {
      fallbacks_[static_cast<unsigned>(kernel.key)] = nullptr;
      republish({});
    } else {
      remove_from(removed.entry->kernels, &kernel);
      removed.entry->publish(fallbacks_, observers_ > 0);
    }
  }

  void add_observers(int count) {
    const StateLock lock;
    observers_ += count;
    republish({});
  }

  const Operator& find(std::string_view name) const {
    const StateLock lock;
    const Entry* entry = find_entry(name);
    if (entry == nullptr || !entry->is_defined()) fail_unknown(name);
    return *entry;
  }

  std::vector<const Operator*> list(std::string_view name) const {
    const StateLock lock;
    if (name.empty()) return defined_;
    const Entry* entry = find_entry(name);
    return entry != nullptr ? entry->overloads : std::vector<const Operator*>();
  }

  std::vector<const Operator*> list_library(std::string_view name) const {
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

  std::vector<std::string> explain_unselected(std::string_view name) const {
    const StateLock lock;
    std::vector<std::string> sentences;
    for (const Library* library : libraries_) {
      for (const std::string_view op : find_unselected(*library, name, true)) {
        sentences.push_back(unselected_message(op, library->selection));
      }
    }
    return sentences;
  }

  /// The kernel that serves each slot, or null.
  std::array<const Kernel*, kSlotCount> resolve(const Operator& op) const {
    const StateLock lock;
    std::array<const Kernel*, kSlotCount> kernels{};
    for (unsigned slot = 0; slot < kSlotCount; ++slot)
      kernels[slot] = static_cast<const Entry&>(op).resolve(slot, fallbacks_);
    return kernels;
  }

 private:
  /// What the registry owns of a hand-written kernel. Once its library is retired, no name leads to the entry.
  struct ByHand {
    std::shared_ptr<const BoxedKernel> function;
    Entry* entry = nullptr;
  };

  const Entry* find_entry(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  /// Creates the entry if it is missing. `name` must never be freed.
  Entry& entry_of(std::string_view name) {
    Entry*& entry = by_name_[name];
    if (entry == nullptr) entry = &entries_.emplace_back();
    return *entry;
  }

  void fail_unknown(std::string_view name) const {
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

  std::vector<Kernel> generated_kernels(const Library& library) {
    size_t count = 0;
    for (const KernelTable* table : library.kernel_tables) count += table->kernels.size();
    std::vector<Kernel> kernels;
    kernels.reserve(count);
    for (const KernelTable* table : library.kernel_tables) {
      const std::string_view origin = intern(concat("library ", library.name, " (", table->source, ")"));
      std::string_view key_name;
      Key key{};
      for (const GeneratedKernel& row : table->kernels) {
        if (std::exchange(key_name, row.key) != row.key) key = parse_key(row.key, false);
        kernels.push_back({Role::Kernel, key, row.wrapper, {}, row.op, row.name, origin, row.signature});
      }
    }
    return kernels;
  }

  void check_definition(const Library& library, const Schema& schema) const {
    const Entry* entry = find_entry(schema.name);
    if (entry == nullptr) return;
    if (entry->is_defined()) {
      OPMUX_CHECK(std::string_view(entry->schema().signature) == schema.signature, schema.name, ": library ",
                  library.name, " defines it as ", schema.signature, ", but library ", entry->library,
                  " defined it as ", entry->schema().signature);
    }
    for (const Kernel* early : entry->kernels) check_signature(*early, schema);
  }

  void check_kernel(const Kernel& kernel, const Schema* schema) const {
    if (schema != nullptr) check_signature(kernel, *schema);
    const Entry* entry = find_entry(kernel.op);
    const Kernel* first = nullptr;
    if (kernel.role == Role::Fallback) first = fallbacks_[static_cast<unsigned>(kernel.key)];
    if (kernel.role == Role::Kernel && entry != nullptr) first = entry->find_kernel(kernel.key);
    if (first == nullptr) return;
    fail(kernel.role == Role::Fallback ? "the fallback" : concat(kernel.op, ": the kernel"), " for ", kernel.key,
         " from ", kernel.origin, " is refused, since there is one from ", first->origin);
  }

  void check_library(const Library& library, const std::vector<Kernel>& kernels) const {
    for (const Definition& definition : library.definitions) check_definition(library, definition.schema);
    for (const Kernel& kernel : kernels) {
      const Entry* entry = find_entry(kernel.op);
      check_kernel(kernel, entry != nullptr && entry->is_defined() ? &entry->schema() : nullptr);
    }
  }

  const Operator& define(const Library& library, const Schema& schema) {
    Entry& entry = entry_of(schema.name);
    if (entry.is_defined()) return entry;
    entry.define(schema, library.name);
    defined_.push_back(&entry);
    overloads_of(entry).push_back(&entry);
    entry.publish(fallbacks_, observers_ > 0);
    return entry;
  }

  /// Frees the operator's name. The entry itself stays as it is, since calls may be using it.
  void undefine(const Entry& entry) {
    std::vector<const Operator*> others = std::move(overloads_of(entry));
    remove_from(others, &entry);
    remove_from(defined_, &entry);
    by_name_.erase(entry.name());
    overloads_of(entry) = std::move(others);
  }

  std::vector<const Operator*>& overloads_of(const Operator& op) {
    return entry_of(op.name().substr(0, op.name().find('.'))).overloads;
  }

  const Kernel& store(Kernel kernel) {
    const Kernel& stored = kernels_.emplace_back(std::move(kernel));
    if (stored.role == Role::Fallback) {
      fallbacks_[static_cast<unsigned>(stored.key)] = &stored;
    } else {
      entry_of(stored.op).kernels.push_back(&stored);
    }
    return stored;
  }

  /// Recomputes the tables of one operator, or of all if `op` is empty.
  void republish(std::string_view op) {
    if (!op.empty()) return entry_of(op).publish(fallbacks_, observers_ > 0);
    for (Entry& entry : entries_) entry.publish(fallbacks_, observers_ > 0);
  }

  std::deque<Entry> entries_;
  /// The entries are large, so keeping them out of the map lets a lookup among thousands stay in the CPU's cache.
  std::unordered_map<std::string_view, Entry*> by_name_;
  std::vector<const Operator*> defined_;
  std::deque<Kernel> kernels_;
  std::unordered_set<std::string> texts_;
  std::unordered_map<const Kernel*, ByHand> by_hand_;
  Fallbacks fallbacks_{};
  std::vector<const Library*> libraries_;
  std::unordered_set<const Library*> retired_;
  std::vector<std::string> failures_;
  int observers_ = 0;
};

}  // namespace

void register_library(const Library& library) {
  OPMUX_CHECK(library.abi == OPMUX_ABI, "an operator library was built for opmux ABI ", library.abi,
              ", but this runtime (opmux " OPMUX_VERSION ") has ABI ", OPMUX_ABI, "; rebuild the library");
  platform::keep_loaded(&library);  // the registry points into its tables from now on
  Registry::instance().add_library(library);
}

void retire_library(const Library& library) { Registry::instance().retire(library); }

bool has_library(std::string_view name) { return Registry::instance().has_library(name); }

bool register_at_load(void (*register_library)()) noexcept {
  try {
    register_library();
    return true;
  } catch (const std::exception& error) {
    Registry::instance().note_failure(error.what());
    return false;
  }
}

Registration add_kernel(Role role, std::string_view op, std::string_view key, HandWrittenKernel kernel,
                        const Origin& origin) {
  OPMUX_CHECK(role == Role::Fallback || op.find("::") != std::string_view::npos, "`", op,
              "` is not an operator's full name, such as demo::add.out");
  OPMUX_CHECK(kernel.function != nullptr, "the kernel from ", origin.text, " is an empty function");
  const Key parsed = parse_key(key, role == Role::Override);
  OPMUX_CHECK(role != Role::Fallback || !is_composite(parsed), "a fallback needs a backend, not ", key);
  const auto function = std::make_shared<const BoxedKernel>(std::move(kernel.function));
  Registry& registry = Registry::instance();
  Kernel record{role,
                parsed,
                nullptr,
                {},
                registry.intern(op),
                "registered by hand",
                registry.intern(origin.text),
                registry.intern(kernel.signature)};
  return Registration(registry.add_kernel(std::move(record), function));
}

void add_observers(int count) { Registry::instance().add_observers(count); }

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

void Registration::remove() noexcept {
  if (kernel_ != nullptr) detail::Registry::instance().remove_kernel(*std::exchange(kernel_, nullptr));
}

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
