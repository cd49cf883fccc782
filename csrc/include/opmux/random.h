// Seeds for kernels that compute random numbers with a counter-based generator, such as Philox.
#pragma once

#include <opmux/config.h>
#include <opmux/device.h>
#include <opmux/schema_types.h>

#include <atomic>
#include <cstdint>
#include <optional>

namespace opmux {

/// The key of a generator, and the first of the numbers that a kernel may use. `offset` is a multiple of 4.
struct RandomState {
  uint64_t seed;
  uint64_t offset;
};

/// Reserves `count` numbers in each of the kernel's sequences, which no later call gets. Call it on the operator's own
/// thread. With no generator it uses the calling framework's, else one that the system seeds.
///
/// It throws for a Generator that is neither a framework's nor a live RandomGenerator, and while `device` captures a
/// graph, whose replays would repeat the numbers.
OPMUX_API RandomState reserve_random(std::optional<Generator> generator, Device device, int64_t count);

namespace detail {

/// What reserve_random() finds behind a Generator. Any integer can be a Generator, so the live sources are listed.
class OPMUX_API RandomSource {
 public:
  RandomSource(const RandomSource&) = delete;
  RandomSource& operator=(const RandomSource&) = delete;
  virtual ~RandomSource();

  /// Null unless `generator` is the handle of a live source.
  static RandomSource* find(Generator generator);
  Generator handle() const { return Generator{reinterpret_cast<uintptr_t>(this)}; }

  /// `count` is a multiple of 4. A source may give a new seed each time instead of advancing the offset.
  virtual RandomState reserve(uint64_t count) = 0;

 protected:
  RandomSource();
};

}  // namespace detail

/// Gives a C++ caller reproducible numbers: pass it for a Generator. Any thread may use it.
class OPMUX_API RandomGenerator final : private detail::RandomSource {
 public:
  explicit RandomGenerator(uint64_t seed) : seed_(seed) {}

  /// Valid while this object lives.
  operator Generator() const { return handle(); }

 private:
  RandomState reserve(uint64_t count) override;

  const uint64_t seed_;
  std::atomic<uint64_t> offset_{0};
};

}  // namespace opmux
