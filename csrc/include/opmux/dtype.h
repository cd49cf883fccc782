// Element types.
#pragma once

#include <opmux/config.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace opmux {

enum class DType : uint8_t {
  // clang-format off: `dev.py derive` writes the dtypes
  Bool,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex32,
  Complex64,
  Complex128,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  Float8E8M0FNU,
  Float4E2M1FNx2,
  // clang-format on
};

namespace detail {

// clang-format off: `dev.py derive` writes the dtype count
inline constexpr int kDTypeCount = 22;
// clang-format on

/// A row of the table in the generator's model/dtypes.py, which describes the fields.
struct DTypeInfo {
  /// In the order of promotion.
  enum Category : uint8_t { Bool, Integer, Float, Complex };

  const char* name;
  Category category;
  uint8_t size;
  uint8_t dlpack_code;
  uint8_t lanes;
  const char* scalar_type;
  double tolerance;

  /// A switch and not an array, since device code cannot index an array of the host's.
  /// Once it is inlined, the switch becomes a table of the one field that the caller reads.
  OPMUX_DETAIL_INLINE static constexpr DTypeInfo of(DType dtype) {
    switch (dtype) {
        // clang-format off: `dev.py derive` writes the dtype facts
        case DType::Bool: return {"bool", Bool, 1, 6, 1, "Bool", 0};
        case DType::UInt8: return {"uint8", Integer, 1, 1, 1, "Byte", 0};
        case DType::UInt16: return {"uint16", Integer, 2, 1, 1, "UInt16", 0};
        case DType::UInt32: return {"uint32", Integer, 4, 1, 1, "UInt32", 0};
        case DType::UInt64: return {"uint64", Integer, 8, 1, 1, "UInt64", 0};
        case DType::Int8: return {"int8", Integer, 1, 0, 1, "Char", 0};
        case DType::Int16: return {"int16", Integer, 2, 0, 1, "Short", 0};
        case DType::Int32: return {"int32", Integer, 4, 0, 1, "Int", 0};
        case DType::Int64: return {"int64", Integer, 8, 0, 1, "Long", 0};
        case DType::Float16: return {"float16", Float, 2, 2, 1, "Half", 0.005};
        case DType::BFloat16: return {"bfloat16", Float, 2, 4, 1, "BFloat16", 0.02};
        case DType::Float32: return {"float32", Float, 4, 2, 1, "Float", 0.0001};
        case DType::Float64: return {"float64", Float, 8, 2, 1, "Double", 1e-10};
        case DType::Complex32: return {"complex32", Complex, 4, 5, 1, "ComplexHalf", 0.005};
        case DType::Complex64: return {"complex64", Complex, 8, 5, 1, "ComplexFloat", 0.0001};
        case DType::Complex128: return {"complex128", Complex, 16, 5, 1, "ComplexDouble", 1e-10};
        case DType::Float8E4M3FN: return {"float8_e4m3fn", Float, 1, 10, 1, "Float8_e4m3fn", 0.125};
        case DType::Float8E4M3FNUZ: return {"float8_e4m3fnuz", Float, 1, 11, 1, "Float8_e4m3fnuz", 0.125};
        case DType::Float8E5M2: return {"float8_e5m2", Float, 1, 12, 1, "Float8_e5m2", 0.25};
        case DType::Float8E5M2FNUZ: return {"float8_e5m2fnuz", Float, 1, 13, 1, "Float8_e5m2fnuz", 0.25};
        case DType::Float8E8M0FNU: return {"float8_e8m0fnu", Float, 1, 14, 1, "Float8_e8m0fnu", 0};
        case DType::Float4E2M1FNx2: return {"float4_e2m1fn_x2", Float, 1, 17, 2, "Float4_e2m1fn_x2", 0.5};
        // clang-format on
    }
    return {"an unknown dtype", Integer, 1, 0, 1, "", 0};
  }
};

}  // namespace detail

/// The name that NumPy and torch use, such as "float32".
OPMUX_API std::string_view to_string(DType dtype);
OPMUX_API std::optional<DType> parse_dtype(std::string_view name);

constexpr bool is_integral(DType dtype) { return detail::DTypeInfo::of(dtype).category == detail::DTypeInfo::Integer; }
constexpr bool is_complex(DType dtype) { return detail::DTypeInfo::of(dtype).category == detail::DTypeInfo::Complex; }
constexpr bool is_floating_point(DType dtype) {
  return detail::DTypeInfo::of(dtype).category == detail::DTypeInfo::Float;
}

/// Bytes in one element.
constexpr int64_t element_size(DType dtype) { return detail::DTypeInfo::of(dtype).size; }

namespace detail {

// A complex type is recognised by its members. So <complex> is not needed, and the GPU toolkits' classes count too.
template <class T, class = void>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<T, std::void_t<typename T::value_type, decltype(std::declval<const T&>().imag())>> =
    std::is_floating_point_v<typename T::value_type>;

// The types of <opmux/floats.h>.
template <class T, class = void>
inline constexpr bool kNamesItsDType = false;
template <class T>
inline constexpr bool kNamesItsDType<T, std::void_t<decltype(T::kDType)>> = true;

template <class T>
constexpr DType find_dtype() {
  if constexpr (kNamesItsDType<T>) {
    return T::kDType;
  } else if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr DType narrowest = std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
    return static_cast<DType>(static_cast<int>(narrowest) + __builtin_ctz(sizeof(T)));
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::Float64;
  } else {
    static_assert(kIsComplex<T> && sizeof(T) <= 16, "no opmux::DType has this C++ type; use raw_data()");
    return sizeof(T) == 8 ? DType::Complex64 : DType::Complex128;
  }
}

}  // namespace detail

/// The dtype whose elements are `T`.
template <class T>
inline constexpr DType dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

}  // namespace opmux
