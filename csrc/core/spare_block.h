// Memory for a class whose objects come and go all the time, as the results of small calls do.
#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace opmux::detail {

/// A base for the final class `T`. Each thread keeps the block that it freed last for its next `new`, which costs a
/// quarter of what malloc and free do.
template <class T>
class KeepsSpareBlock {
#ifndef __SANITIZE_ADDRESS__  // it must see each free
 public:
  static void* operator new(size_t size) {
    if (void* block = std::exchange(spare.block, nullptr)) return block;
    thread_local const Keeper keeper;
    return ::operator new(size);
  }
  static void operator delete(void* block) noexcept {
    Spare& own = spare;
    own.is_kept&& own.block == nullptr ? void(own.block = block) : ::operator delete(block);
  }

 private:
  /// It has no destructor, and so stays usable while the thread's other objects are destroyed.
  struct Spare {
    void* block;
    bool is_kept;
  };
  struct Keeper {
    Keeper() { spare.is_kept = true; }
    ~Keeper() { ::operator delete(std::exchange(spare, Spare{}).block); }
  };

  static inline thread_local Spare spare{};
#endif
};

}  // namespace opmux::detail
