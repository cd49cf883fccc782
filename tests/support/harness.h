// The few macros that the C++ tests need. The README's test command may assume no C++ library beyond the standard one.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace harness {

/// Such a build is many times slower, so a long loop may take a share of its steps.
#ifdef SANITIZED
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

bool add_case(const char* name, void (*body)()) noexcept;
[[noreturn]] void fail(const char* file, int line, const std::string& message);

template <class Exception, class Body>
void check_throws(Body body, std::string_view part, const char* file, int line) {
  try {
    body();
  } catch (const Exception& error) {
    const std::string message = error.what();
    if (message.find(part) == std::string::npos)
      fail(file, line, "`" + message + "` lacks `" + std::string(part) + "`");
    return;
  }
  fail(file, line, "nothing was thrown");
}

}  // namespace harness

#define TEST(name)                                                                  \
  static void name();                                                               \
  [[maybe_unused]] static const bool name##_added = harness::add_case(#name, name); \
  static void name()

#define CHECK(...) ((__VA_ARGS__) ? void() : harness::fail(__FILE__, __LINE__, #__VA_ARGS__))

/// The exception's message must contain `part`.
#define CHECK_THROWS(Exception, part, ...) \
  harness::check_throws<Exception>([&] { static_cast<void>(__VA_ARGS__); }, part, __FILE__, __LINE__)
