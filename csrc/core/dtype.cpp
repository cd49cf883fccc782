#include <opmux/dtype.h>

namespace opmux {

std::string_view to_string(DType dtype) { return detail::DTypeInfo::of(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (int i = 0; i < detail::kDTypeCount; ++i) {
    if (to_string(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

}  // namespace opmux
