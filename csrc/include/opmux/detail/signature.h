// Spells a C++ signature, so that one written by hand can be compared with the schema's, and shown when they differ.
#pragma once

#include <opmux/value.h>

#include <string>
#include <tuple>
#include <type_traits>

namespace opmux::detail {

/// Null for a type that is not one of the schema's plain types.
template <class T>
inline constexpr const char* kTypeName = nullptr;

#define OPMUX_DETAIL_TYPE_NAME(type) \
  template <>                        \
  inline constexpr const char* kTypeName<type> = #type
OPMUX_DETAIL_TYPE_NAME(void);
OPMUX_DETAIL_TYPE_NAME(std::string_view);
// clang-format off: `dev.py derive` writes the type names
OPMUX_DETAIL_TYPE_NAME(Tensor);
OPMUX_DETAIL_TYPE_NAME(int64_t);
OPMUX_DETAIL_TYPE_NAME(double);
OPMUX_DETAIL_TYPE_NAME(bool);
OPMUX_DETAIL_TYPE_NAME(std::string);
OPMUX_DETAIL_TYPE_NAME(Scalar);
OPMUX_DETAIL_TYPE_NAME(DType);
OPMUX_DETAIL_TYPE_NAME(Device);
OPMUX_DETAIL_TYPE_NAME(Layout);
OPMUX_DETAIL_TYPE_NAME(MemoryFormat);
OPMUX_DETAIL_TYPE_NAME(QScheme);
OPMUX_DETAIL_TYPE_NAME(Generator);
OPMUX_DETAIL_TYPE_NAME(Storage);
OPMUX_DETAIL_TYPE_NAME(Stream);
// clang-format on
#undef OPMUX_DETAIL_TYPE_NAME

template <class T>
inline constexpr bool kIsTuple = false;
template <class... Ts>
inline constexpr bool kIsTuple<std::tuple<Ts...>> = true;

template <class T>
std::string type_text();

template <class... Ts>
std::string type_list_text(const std::tuple<Ts...>* /*types*/ = nullptr) {
  std::string text;
  ((text += (text.empty() ? "" : ", ") + type_text<Ts>()), ...);
  return text;
}

template <class T>
std::string type_text() {
  if constexpr (std::is_reference_v<T>) {
    static_assert(std::is_same_v<T, const std::decay_t<T>&>, "take arguments by value or by const reference");
    return "const " + type_text<std::decay_t<T>>() + "&";
  } else if constexpr (kIsOptional<T>) {
    return "std::optional<" + type_text<typename T::value_type>() + ">";
  } else if constexpr (kIsSpan<T>) {
    return "Span<const " + type_text<typename T::value_type>() + ">";
  } else if constexpr (kIsVector<T>) {
    return "std::vector<" + type_text<typename T::value_type>() + ">";
  } else if constexpr (kIsTuple<T>) {
    return "std::tuple<" + type_list_text(static_cast<const T*>(nullptr)) + ">";
  } else {
    static_assert(kTypeName<T> != nullptr, "no schema type has this C++ type; `int` is int64_t and `float` is double");
    return kTypeName<T>;
  }
}

template <class Signature>
struct SignatureText;

template <class Return, class... Arguments>
struct SignatureText<Return(Arguments...)> {
  static std::string get() { return type_text<Return>() + "(" + type_list_text<Arguments...>() + ")"; }
};

}  // namespace opmux::detail
