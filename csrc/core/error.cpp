// The exception classes, and the parts of error messages that are not inline.
#include <opmux/error.h>
#include <opmux/span.h>

#include <charconv>
#include <sstream>

namespace opmux {

Error::Error(const std::string& message) : std::runtime_error(message) {}

// Defined here so that each class has one type_info, and is caught across shared libraries.
Error::~Error() = default;
TypeError::~TypeError() = default;
NotImplementedError::~NotImplementedError() = default;

namespace detail {
namespace {

constexpr std::string_view kUnnamedSubject = "a tensor";

template <class Float>
std::string shortest_text(Float value) {
  char text[32];
  return {text, std::to_chars(std::begin(text), std::end(text), value).ptr};
}

}  // namespace

Error ErrorAccess::about(const void* tensor, const std::string& predicate) {
  Error error(concat(kUnnamedSubject, " ", predicate));
  error.subject_ = tensor;
  return error;
}

void ErrorAccess::add_context(Error& error, std::string_view operator_name, std::string_view subject_name) {
  std::string message = error.what();
  if (!subject_name.empty()) message.replace(0, kUnnamedSubject.size(), subject_name);
  error.subject_ = nullptr;
  static_cast<std::runtime_error&>(error) = std::runtime_error(concat(operator_name, ": ", message));
}

void fail_index(size_t index, size_t size) { fail("index ", index, " is out of range for a list of ", size); }

[[gnu::noinline]] void append_text(std::string& text, std::string_view part) { text += part; }
[[gnu::noinline]] void append_integer(std::string& text, int64_t value) { text += std::to_string(value); }
[[gnu::noinline]] void append_integer(std::string& text, uint64_t value) { text += std::to_string(value); }

std::string format_float(double value) { return shortest_text(value); }
std::string format_float(float value) { return shortest_text(value); }

std::string format_streamed(const void* value, void (*write)(std::ostream&, const void*)) {
  std::ostringstream out;
  write(out, value);
  return out.str();
}

}  // namespace detail
}  // namespace opmux
