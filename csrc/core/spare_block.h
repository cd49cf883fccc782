// Memory for a class whose objects come and go all the time, as the results of small calls do.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <new>
#include <utility>

#include "process_state.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define OPMUX_DETAIL_CLANG_ASAN
#endif
#endif

namespace opmux::detail {

/// A base for the final class `T`. Each thread keeps the block that it freed last for its next `new`, which costs less
/// than malloc and free do.
template <class T>
class KeepsSpareBlock {
  friend T;
  KeepsSpareBlock() = default;

#if !defined(__SANITIZE_ADDRESS__) && !defined(OPMUX_DETAIL_CLANG_ASAN)  // AddressSanitizer must see each free
 public:
  static void* operator new(size_t size) {
    if (void* block = std::exchange(spare.block, nullptr)) return block;
    if (!spare.is_kept) spare.is_kept = process_wide<Keeper>().watch_thread();
    return ::operator new(size);
  }
  static void operator delete(void* block) noexcept {
    Spare& own = spare;
    if (!own.is_kept || own.block != nullptr) return ::operator delete(block);
    own.block = block;
  }

 private:
  struct Spare {
    void* block;
    bool is_kept;
  };
  /// Frees the block when its thread ends. A thread_local with a destructor would take the dynamic loader's lock.
  class Keeper {
   public:
    bool watch_thread() const { return has_key_ && pthread_setspecific(key_, &spare) == 0; }

   private:
    static void free_block(void* own) { ::operator delete(std::exchange(*static_cast<Spare*>(own), Spare{}).block); }

    pthread_key_t key_{};
    bool has_key_ = pthread_key_create(&key_, free_block) == 0;
  };

  static inline thread_local Spare spare{};
#endif
};

}  // namespace opmux::detail
