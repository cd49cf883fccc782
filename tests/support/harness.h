// TEST, CHECK and CHECK_THROWS for the C++ tests, which may assume no library beyond the standard one.
//
// CHECK(a == b) expands to `(Capture() <= a) == b`, so that it sees both sides and can print them if they differ. `&&`
// and `||` are not overloaded and still short-circuit. So of a chain, only the first comparison shows its values.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace harness {

/// A sanitized build is many times slower, so a long loop may run fewer iterations in it.
#ifdef SANITIZED
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

bool add_case(const char* name, void (*body)()) noexcept;
[[noreturn]] void fail(const char* file, int line, const std::string& message);

std::string show_float(double value);
std::string show_address(const void* address);

template <class T>
using ToString = decltype(to_string(std::declval<const T&>()));
template <class T>
using Begin = decltype(std::begin(std::declval<const T&>()));
template <class T>
using HasValue = decltype(std::declval<const T&>().has_value(), *std::declval<const T&>());
template <class T>
using Second = decltype(std::declval<const T&>().second);

template <class T, template <class> class Member, class = void>
inline constexpr bool kHas = false;
template <class T, template <class> class Member>
inline constexpr bool kHas<T, Member, std::void_t<Member<T>>> = true;

/// The value as text, or `?` if its type cannot be printed.
template <class T>
std::string show(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, char>) {
    return {'\'', value, '\''};
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return show_float(static_cast<double>(value));
  } else if constexpr (std::is_null_pointer_v<T> || std::is_same_v<T, std::nullopt_t>) {
    return "null";
  } else if constexpr (std::is_constructible_v<std::string, const T&>) {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) return "null";
    }
    return '"' + std::string(value) + '"';
  } else if constexpr (std::is_pointer_v<T> && std::is_convertible_v<T, const void*>) {
    return show_address(value);
  } else if constexpr (kHas<T, ToString>) {
    return std::string(to_string(value));
  } else if constexpr (std::is_enum_v<T>) {
    return std::to_string(static_cast<long long>(value));
  } else if constexpr (kHas<T, Begin>) {
    std::string items;
    for (const auto& item : value) items += (items.empty() ? "" : ", ") + harness::show(item);
    return '[' + items + ']';
  } else if constexpr (kHas<T, HasValue>) {
    return value.has_value() ? harness::show(*value) : "null";
  } else if constexpr (kHas<T, Second>) {
    return '(' + harness::show(value.first) + ", " + harness::show(value.second) + ')';
  } else {
    return "?";
  }
}

/// The left side of a CHECK. A comparison that is false writes its values to `values`; a true one allocates nothing.
template <class Left>
struct Operand {
  Left&& left;
  std::string& values;

  explicit operator bool() const { return static_cast<bool>(left); }

// A literal is no longer a constant here, so `size() == 1` would warn.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
// The `&&` qualifier makes these a better match than std::optional's comparisons, which accept any left side.
#define HARNESS_COMPARISON(op)                                                       \
  template <class Right>                                                             \
  bool operator op(const Right& right) && {                                          \
    if (left op right) return true;                                                  \
    values = "\n  with " + harness::show(left) + " " #op " " + harness::show(right); \
    return false;                                                                    \
  }
  HARNESS_COMPARISON(==)
  HARNESS_COMPARISON(!=)
  HARNESS_COMPARISON(<)
  HARNESS_COMPARISON(<=)
  HARNESS_COMPARISON(>)
  HARNESS_COMPARISON(>=)
#undef HARNESS_COMPARISON
#pragma GCC diagnostic pop
};

struct Capture {
  std::string values;

  template <class Left>
  Operand<Left> operator<=(Left&& left) {
    return {std::forward<Left>(left), values};
  }

  [[noreturn]] void fail(const char* file, int line, const char* condition) const;
};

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

// clang-format off
#define CHECK(...)                                                     \
  do {                                                                 \
    harness::Capture harness_capture;                                  \
    _Pragma("GCC diagnostic push")                                     \
    _Pragma("GCC diagnostic ignored \"-Wparentheses\"")                \
    if (harness_capture <= __VA_ARGS__) break; /* NOLINT(bugprone-*) */\
    _Pragma("GCC diagnostic pop")                                      \
    harness_capture.fail(__FILE__, __LINE__, #__VA_ARGS__);            \
  } while (false)
// clang-format on

/// The exception's message must contain `part`.
#define CHECK_THROWS(Exception, part, ...) \
  harness::check_throws<Exception>([&] { static_cast<void>(__VA_ARGS__); }, part, __FILE__, __LINE__)
