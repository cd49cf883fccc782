#include "entry.h"

#include "schema_rules.h"

namespace opmux::detail {

void Entry::define(const Schema& defining, const char* library_name) {
  plain_kinds_storage_.reserve(defining.arguments.size());
  for (const Argument& argument : defining.arguments) plain_kinds_storage_.push_back(plain_kinds(*argument.type));
  plain_kinds_ = plain_kinds_storage_.data();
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

/// The CPU, unless just one other backend has kernels. Meta kernels compute nothing, and do not count.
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

void Entry::publish(const Fallbacks& fallbacks, bool recorded) {
  if (!is_defined()) return;
  recorded_.store(recorded, std::memory_order_relaxed);
  const Kernel& missing = missing_kernel();
  for (unsigned slot = 0; slot < kSlotCount; ++slot) {
    const Kernel* found = resolve(slot, fallbacks);
    const Kernel& serving = found != nullptr ? *found : missing;
    boxed_[slot].store(&serving, std::memory_order_release);
    typed_[slot].store(serving.wrapper != nullptr && !recorded ? serving.wrapper : boxing_function_,
                       std::memory_order_release);
  }
}

}  // namespace opmux::detail
