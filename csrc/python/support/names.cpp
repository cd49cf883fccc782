#include "names.h"

#include <algorithm>
#include <cctype>

namespace opmux::python {
namespace {

/// Lower case with no underscores, so that `MemoryFormat` equals torch's `memory_format`.
std::string folded(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (c != '_') letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

/// The modules that may stand before a name in a string, as in str(torch.float32).
constexpr std::string_view kModules[] = {"torch", "numpy", "np", "jax.numpy", "jnp", "cupy", "ml_dtypes"};

/// str(object) without its module, if `object` is a string or the name of its type contains `word`. Else empty.
std::string name_of(PyObject* object, std::string_view word) {
  if (!PyUnicode_Check(object) && folded(type_name(object)).find(folded(word)) == std::string::npos) return {};
  std::string text = text_of(object);
  const size_t dot = text.rfind('.');
  if (dot == std::string::npos) return text;
  const bool is_known =
      std::count(std::begin(kModules), std::end(kModules), std::string_view(text).substr(0, dot)) != 0;
  return is_known || !PyUnicode_Check(object) ? text.substr(dot + 1) : std::string();
}

}  // namespace

std::optional<DType> read_dtype(PyObject* object) {
  if (!PyType_Check(object)) return parse_dtype(name_of(object, "dtype"));
  const auto* type = reinterpret_cast<PyTypeObject*>(object);
  if (type == &PyLong_Type) return DType::Int64;
  if (type == &PyFloat_Type) return DType::Float64;
  if (type == &PyComplex_Type) return DType::Complex128;
  const std::string name = text_of(Ref::borrow(object).attribute("__name__").get());
  // These of NumPy's scalar types are not named after their dtypes.
  if (name == "longlong") return DType::Int64;
  if (name == "ulonglong") return DType::UInt64;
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
  const detail::KindInfo info = detail::info_of(kind);
  const Span<const std::string_view> names = info.enumerators;
  const auto* found = std::find(names.begin(), names.end(), name_of(object, info.spelling));
  return found == names.end() ? std::nullopt : std::optional<int64_t>(found - names.begin());
}

}  // namespace opmux::python
