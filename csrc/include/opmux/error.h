// The exceptions that opmux throws, and OPMUX_CHECK.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/text.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace opmux {
namespace detail {
struct ErrorAccess;
}

/// Thrown for any refused call. An operator that it passes through adds its name to the message.
class OPMUX_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message);
  ~Error() override;

 private:
  friend struct detail::ErrorAccess;
  const void* subject_ = nullptr;
};

/// The arguments fit no schema.
class OPMUX_API TypeError : public Error {
 public:
  using Error::Error;
  ~TypeError() override;
};

/// The operator has no kernel for the device, or was left out of the build.
class OPMUX_API NotImplementedError : public Error {
 public:
  using Error::Error;
  ~NotImplementedError() override;
};

namespace detail {

/// A second base for exceptions that say nothing about the code that they end, such as a keyboard interrupt.
struct OPMUX_API Interruption {};

class OPMUX_API OutOfMemory : public Error, public Interruption {
 public:
  using Error::Error;
};

/// A tensor does not know which argument it is. So an error about one starts with "a tensor" and stores its address,
/// and the operator that the error passes through replaces those words with the argument's name.
struct OPMUX_API ErrorAccess {
  static Error about(const void* tensor, const std::string& predicate);
  static const void* subject(const Error& error) { return error.subject_; }
  static void add_context(Error& error, std::string_view operator_name, std::string_view subject_name);
};

template <class Exception = Error, class... Parts>
[[noreturn]] OPMUX_DETAIL_COLD void fail(const Parts&... parts) {
  throw Exception(concat(parts...));
}

template <class... Parts>
[[noreturn]] OPMUX_DETAIL_COLD void fail_about(const void* tensor, const Parts&... predicate) {
  throw ErrorAccess::about(tensor, concat(predicate...));
}

/// Throws for a failed check. If the check has no message, its source text is used.
struct FailedCheck {
  const char* source;

  template <class... Parts>
  [[noreturn]] OPMUX_DETAIL_COLD void operator()(const Parts&... parts) const {
    const std::string message = concat(parts...);
    throw Error(message.empty() ? concat("check failed: ", source) : message);
  }
};

}  // namespace detail
}  // namespace opmux

/// OPMUX_CHECK(condition, message...) throws opmux::Error unless the condition holds, in every build type.
/// The parts of the message are evaluated, and joined, only on failure.
#define OPMUX_CHECK(...) OPMUX_DETAIL_CHECK(#__VA_ARGS__, __VA_ARGS__, "")
#define OPMUX_DETAIL_CHECK(source, condition, ...) \
  (OPMUX_DETAIL_UNLIKELY(!static_cast<bool>(condition)) ? ::opmux::detail::FailedCheck{source}(__VA_ARGS__) : void())
