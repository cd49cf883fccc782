#include "instance_cache.h"

namespace opmux::detail {

std::shared_ptr<const InstanceCache::Shares> InstanceCache::share_out(const HeuristicPtr& instance) {
  struct Owner {
    HeuristicPtr instance;
    char padding[kApartBytes];
  };
  auto shares = std::make_shared<Shares>();
  for (HeuristicPtr& share : *shares) share = {std::make_shared<Owner>(Owner{instance, {}}), instance.get()};
  return shares;
}

size_t InstanceCache::bucket_of(KeyView key) noexcept {
  uint64_t hash = 0;
  for (const std::string_view part : {key.template_name, key.device_type, key.op_name}) {
    for_each_word(part, [&](uint64_t word) { hash = mix_hash(hash, word); });
  }
  return hash >> (64 - kBucketBits);
}

InstanceCache::Slot* InstanceCache::find_slot(KeyView key) const noexcept {
  Slot* slot = buckets_[bucket_of(key)].load(std::memory_order_acquire);
  while (slot != nullptr && !(key == slot->key)) slot = slot->next;
  return slot;
}

HeuristicPtr InstanceCache::find(KeyView key) const noexcept {
  const Slot* slot = find_slot(key);
  if (slot == nullptr) return nullptr;
  const Reading reading;
  const auto* shares = slot->instance.get(reading);
  return shares != nullptr ? (**shares)[reading.lane()] : nullptr;
}

HeuristicPtr InstanceCache::add(KeyView key, const void* class_identity, const HeuristicPtr& instance) {
  if (HeuristicPtr earlier = find(key)) return earlier;
  Slot* slot = find_slot(key);
  if (slot == nullptr) {
    std::atomic<Slot*>& bucket = buckets_[bucket_of(key)];
    slot = &slots_.emplace_back();
    slot->key = key.owned();
    slot->next = bucket.load(std::memory_order_relaxed);
    bucket.store(slot, std::memory_order_release);
  }
  slot->class_identity = class_identity;
  slot->instance.publish(share_out(instance));
  return instance;
}

void InstanceCache::drop_if(const std::function<bool(KeyView, const void*)>& is_stale, Dropped& dropped) {
  std::vector<Slot*> stale;
  for (Slot& slot : slots_) {
    if (slot.instance.has_value() && is_stale(slot.key, slot.class_identity)) stale.push_back(&slot);
  }
  if (stale.empty()) return;
  for (Slot* slot : stale) slot->instance.close();
  Reading::wait_for_all();
  for (Slot* slot : stale) dropped.push_back(slot->instance.take());
}

}  // namespace opmux::detail
