// Seeds and offsets for C++ callers.
#include <opmux/opmux.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

using opmux::Error;
using opmux::RandomGenerator;
using opmux::reserve_random;

TEST(a_generator_keeps_its_seed_and_advances_by_whole_counters) {
  const RandomGenerator generator(UINT64_MAX);
  std::vector<uint64_t> offsets;
  for (const int64_t count : {1, 4, 0, 5, 1}) {
    const auto [seed, offset] = reserve_random(generator, {}, count);
    CHECK(seed == UINT64_MAX);
    offsets.push_back(offset);
  }
  CHECK(offsets == std::vector<uint64_t>{0, 4, 8, 8, 16});
}

TEST(the_default_advances_and_a_child_has_another_seed) {
  const opmux::RandomState first = reserve_random(std::nullopt, {}, 8);
  const opmux::RandomState second = reserve_random(std::nullopt, {}, 8);
  CHECK(second.seed == first.seed && second.offset == first.offset + 8);
  const pid_t child = fork();
  if (child == 0) _exit(reserve_random(std::nullopt, {}, 8).seed == first.seed ? 1 : 0);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST(what_would_repeat_numbers_or_is_no_generator_is_refused) {
  RandomGenerator generator(1);
  CHECK_THROWS(Error, "cannot reserve -1 random numbers", reserve_random(generator, {}, -1));
  reserve_random(generator, {}, INT64_MAX);
  CHECK_THROWS(Error, "numbers left", reserve_random(generator, {}, INT64_MAX));
  CHECK_THROWS(Error, "the Generator 42 is only a number", reserve_random(opmux::Generator{42}, {}, 1));
  const opmux::Generator dangling = RandomGenerator(1);
  CHECK_THROWS(Error, "is only a number", reserve_random(dangling, {}, 1));
}
