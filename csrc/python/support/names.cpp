#include "names.h"

#include <algorithm>
#include <cctype>

namespace opmux::python {
namespace {

struct Enumeration {
  std::string_view type_name;
  Span<const std::string_view> names;
};

// In the order of the enumerators.
constexpr std::string_view kLayouts[] = {"strided",    "sparse_coo", "sparse_csr", "_mkldnn",
                                         "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged"};
constexpr std::string_view kMemoryFormats[] = {"contiguous_format", "preserve_format", "channels_last",
                                               "channels_last_3d"};
constexpr std::string_view kQSchemes[] = {"per_tensor_affine", "per_channel_affine", "per_tensor_symmetric",
                                          "per_channel_symmetric", "per_channel_affine_float_qparams"};

Enumeration enumeration(Type::Kind kind) {
  if (kind == Type::Kind::Layout) return {"layout", kLayouts};
  return kind == Type::Kind::MemoryFormat ? Enumeration{"memory_format", kMemoryFormats}
                                          : Enumeration{"qscheme", kQSchemes};
}

/// str(object) without a module prefix, if `object` is a string or the name of its type contains `word`. Else empty.
std::string name_of(PyObject* object, std::string_view word) {
  std::string type(type_name(object));
  std::transform(type.begin(), type.end(), type.begin(), [](unsigned char c) { return std::tolower(c); });
  if (!PyUnicode_Check(object) && type.find(word) == std::string::npos) return {};
  const std::string text = text_of(object);
  return text.substr(text.rfind('.') + 1);
}

}  // namespace

std::optional<DType> read_dtype(PyObject* object) {
  if (!PyType_Check(object)) return parse_dtype(name_of(object, "dtype"));
  const auto* type = reinterpret_cast<PyTypeObject*>(object);
  if (type == &PyLong_Type) return DType::Int64;
  if (type == &PyFloat_Type) return DType::Float64;
  if (type == &PyComplex_Type) return DType::Complex128;
  const std::string name = text_of(Ref::borrow(object).attribute("__name__").get());
  return parse_dtype(name == "bool_" ? "bool" : name);
}

std::optional<Device> read_device(PyObject* object) {
  try {
    return parse_device(name_of(object, "device"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<int64_t> read_enumerator(Type::Kind kind, PyObject* object) {
  const auto [word, names] = enumeration(kind);
  const auto* found = std::find(names.begin(), names.end(), name_of(object, word));
  return found == names.end() ? std::nullopt : std::optional<int64_t>(found - names.begin());
}

std::string_view enumerator_name(Type::Kind kind, int64_t value) { return enumeration(kind).names[value]; }

}  // namespace opmux::python
