// Device memory, which is the host's, and the accounts of memory pools.
#include <cstdlib>
#include <list>
#include <map>

#include "state.h"

using namespace stand_in;

namespace {

constexpr size_t kAlignment = 512;

struct Pool {
  /// The release threshold.
  uint64_t limit = 0;
  size_t used = 0;
  size_t reserved = 0;
};

struct Allocation {
  void* block;
  size_t bytes;
  Pool* pool;
};

struct Memory {
  /// The first is the default pool.
  std::list<Pool> pools{1};
  std::map<void*, Allocation> allocations;
};

Memory& memory() {
  static auto* const all = new Memory;
  return *all;
}

Pool& pool_of(NAME(MemPool_t) handle) { return *reinterpret_cast<Pool*>(handle); }

Status allocate(void** data, size_t bytes, Pool* pool, Stream stream) {
  if (bytes > kMemoryBytes) return fail(NAME(ErrorMemoryAllocation));
  char* block = static_cast<char*>(std::calloc(bytes + kAlignment, 1));
  *data = block + kAlignment - reinterpret_cast<uintptr_t>(block) % kAlignment;
  memory().allocations[*data] = {block, bytes, pool};
  if (pool != nullptr) pool->reserved = std::max(pool->reserved, pool->used += bytes);
  return record(pool != nullptr ? "allocate" : "allocate_now", stream, std::to_string(bytes));
}

Status release(const char* action, void* data, Stream stream) {
  const auto node = memory().allocations.extract(data);
  if (!node) return fail(NAME(ErrorInvalidValue));
  if (Pool* pool = node.mapped().pool) pool->used -= node.mapped().bytes;
  if (state().graph == nullptr) std::free(node.mapped().block);  // otherwise each replay uses it
  return record(action, stream);
}

void trim(Pool& pool, size_t limit) { pool.reserved = std::max(pool.used, std::min(pool.reserved, limit)); }

}  // namespace

void stand_in::release_pooled_memory() {
  for (Pool& pool : memory().pools) trim(pool, pool.limit);
}

extern "C" size_t stand_in_pooled_bytes() {
  size_t bytes = 0;
  for (const Pool& pool : memory().pools) bytes += pool.reserved;
  return bytes;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the vendors name them differently

Status NAME(MemPoolCreate)(NAME(MemPool_t) * pool, const NAME(MemPoolProps) * properties) {
  if (properties->allocType != NAME(MemAllocationTypePinned) ||
      properties->location.type != NAME(MemLocationTypeDevice) || properties->location.id != current_device) {
    return fail(NAME(ErrorInvalidValue));
  }
  return *pool = reinterpret_cast<NAME(MemPool_t)>(&memory().pools.emplace_back()), NAME(Success);
}

Status NAME(MemPoolSetAttribute)(NAME(MemPool_t) pool, NAME(MemPoolAttr) attribute, void* value) {
  if (attribute != NAME(MemPoolAttrReleaseThreshold)) return fail(NAME(ErrorInvalidValue));
  return pool_of(pool).limit = *static_cast<uint64_t*>(value), NAME(Success);
}

Status NAME(MemPoolTrimTo)(NAME(MemPool_t) pool, size_t bytes) { return trim(pool_of(pool), bytes), NAME(Success); }

Status NAME(Malloc)(void** data, size_t bytes) { return allocate(data, bytes, nullptr, nullptr); }
Status NAME(MallocAsync)(void** data, size_t bytes, Stream stream) {
  return allocate(data, bytes, &memory().pools.front(), stream);
}
Status NAME(MallocFromPoolAsync)(void** data, size_t bytes, NAME(MemPool_t) pool, Stream stream) {
  return allocate(data, bytes, &pool_of(pool), stream);
}
Status NAME(Free)(void* data) { return release("free_now", data, nullptr); }
Status NAME(FreeAsync)(void* data, Stream stream) { return release("free", data, stream); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
