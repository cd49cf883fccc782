// Joins values into a message, without the cost of including <sstream>.
#pragma once

#include <opmux/config.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <type_traits>

namespace opmux::detail {

// These are out of line because every message would otherwise have its own copy of their code.
OPMUX_API void append_text(std::string& text, std::string_view part);
OPMUX_API void append_integer(std::string& text, int64_t value);
OPMUX_API void append_integer(std::string& text, uint64_t value);

/// The shortest text that reads back as the same number.
OPMUX_API std::string format_float(double value);
OPMUX_API std::string format_float(float value);
OPMUX_API std::string format_streamed(const void* value, void (*write)(std::ostream&, const void*));

template <class T, class = void>
inline constexpr bool kHasToString = false;
template <class T>
inline constexpr bool kHasToString<T, std::void_t<decltype(to_string(std::declval<const T&>()))>> = true;

template <class T, class = void>
inline constexpr bool kIsList = false;
template <class T>
inline constexpr bool kIsList<T, std::void_t<decltype(std::declval<T&>().data() + std::declval<T&>().size())>> = true;

template <class T>
void append(std::string& text, const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    append_text(text, value);
  } else if constexpr (std::is_same_v<T, char>) {
    append_text(text, {&value, 1});
  } else if constexpr (std::is_same_v<T, bool>) {
    append_text(text, value ? "true" : "false");
  } else if constexpr (std::is_integral_v<T>) {
    append_integer(text, std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{value});
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    append_text(text, format_float(value));
  } else if constexpr (kIsList<T>) {
    append_text(text, "[");
    for (const auto& item : value) {
      if (&item != value.data()) append_text(text, ", ");
      detail::append(text, item);
    }
    append_text(text, "]");
  } else if constexpr (kHasToString<T>) {
    append_text(text, to_string(value));
  } else {
    text += format_streamed(&value, [](std::ostream& out, const void* item) { out << *static_cast<const T*>(item); });
  }
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (detail::append(text, parts), ...);
  return text;
}

}  // namespace opmux::detail
