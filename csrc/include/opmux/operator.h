// Operators: lookup by name, and typed and boxed calls. A call takes no lock.
#pragma once

#include <opmux/config.h>
#include <opmux/detail/call_device.h>
#include <opmux/detail/signature.h>
#include <opmux/schema.h>
#include <opmux/value.h>

#include <atomic>
#include <string_view>
#include <vector>

namespace opmux {

template <class Signature>
class TypedOperator;

namespace detail {
struct Entry;
struct Kernel;
struct OperatorAccess;
}  // namespace detail

/// One overload, such as "demo::add.out". Operators live until the process ends.
class OPMUX_API Operator {
 public:
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;

  std::string_view name() const noexcept { return schema_->name; }
  const Schema& schema() const noexcept { return *schema_; }

  /// The boxed call. Arguments are in schema order, and trailing ones with defaults may be left out.
  std::vector<Value> call(Span<const Value> arguments) const;
  /// The same without allocating: `results` has one place for each result of the schema.
  OPMUX_DETAIL_INLINE void call(Span<const Value> arguments, Span<Value> results) const {
    const unsigned slot = fast_path_slot(arguments, results.size());
    if (OPMUX_DETAIL_UNLIKELY(slot == kNeedsChecks)) return call_with_checks(arguments, results);
    dispatch(slot, arguments.data(), results.data());
    if (!results.empty() && returns_arguments_) return_arguments(arguments.data(), results.data());
  }

  /// `Signature` is that of an unstructured kernel. A wrong one throws opmux::TypeError, which shows the right one.
  template <class Signature>
  TypedOperator<Signature> typed() const {
    require_signature(detail::SignatureText<Signature>::get());
    return TypedOperator<Signature>(*this);
  }

 protected:
  Operator() = default;
  ~Operator() = default;

 private:
  friend struct detail::Entry;
  friend struct detail::OperatorAccess;
  template <class Signature>
  friend class TypedOperator;

  static constexpr unsigned kNeedsChecks = detail::kSlotCount;

  /// The slot for a call that gives every argument, each of a kind that always fits. Otherwise kNeedsChecks.
  OPMUX_DETAIL_INLINE unsigned fast_path_slot(Span<const Value> arguments, size_t result_count) const {
    if (arguments.size() != argument_count_ || result_count != result_count_) return kNeedsChecks;
    detail::DeviceFinder finder;
    bool is_device_final = false;
    const uint16_t* accepted = plain_kinds_;
    for (const Value& value : arguments) {
      if ((*accepted++ & (1U << static_cast<unsigned>(value.kind()))) == 0) return kNeedsChecks;
      if (value.is_tensor() && !is_device_final) is_device_final = finder.see(value.tensor());
    }
    return finder.slot();
  }
  /// For arguments that are known to fit. With Trait::ReturnsArguments it does not set `results`.
  OPMUX_DETAIL_INLINE void dispatch(unsigned slot, const Value* arguments, Value* results) const {
    const detail::ErasedFunction function = typed_[slot].load(std::memory_order_acquire);
    if (OPMUX_DETAIL_UNLIKELY(function == boxing_function_)) return dispatch_slowly(slot, arguments, results);
    call_typed_(function, *this, arguments, results);
  }

  void call_with_checks(Span<const Value> arguments, Span<Value> results) const;
  void dispatch_slowly(unsigned slot, const Value* arguments, Value* results) const;
  void return_arguments(const Value* arguments, Value* results) const;
  void require_signature(const std::string& signature) const;

  // Copied from the schema, to save a boxed call the indirection.
  /// For each argument, a bit for each Value::Kind that fits whatever the value holds.
  const uint16_t* plain_kinds_ = nullptr;
  decltype(detail::Adapters::call_typed) call_typed_ = nullptr;
  detail::ErasedFunction boxing_function_ = nullptr;
  uint32_t argument_count_ = 0;
  uint32_t result_count_ = 0;
  bool returns_arguments_ = false;

  /// Set while a Recorder or the tuner observes calls.
  std::atomic<bool> observed_{false};
  const Schema* schema_ = nullptr;
  // The hot tables, which the registry computes from its list of registrations. Once the operator is defined no slot
  // is null: a boxed kernel is reached through a typed function that boxes, and a missing one is a kernel that throws.
  std::atomic<detail::ErasedFunction> typed_[detail::kSlotCount] = {};
  std::atomic<const detail::Kernel*> boxed_[detail::kSlotCount] = {};
};

template <class Return, class... Arguments>
class TypedOperator<Return(Arguments...)> {
 public:
  OPMUX_DETAIL_INLINE Return operator()(Arguments... arguments) const {
    const unsigned slot = detail::find_device(arguments...).slot();
    const detail::ErasedFunction kernel = op_->typed_[slot].load(std::memory_order_acquire);
    return reinterpret_cast<Return (*)(const Operator&, Arguments...)>(kernel)(*op_, arguments...);
  }

 private:
  friend class Operator;
  friend struct detail::OperatorAccess;
  explicit TypedOperator(const Operator& op) : op_(&op) {}

  const Operator* op_;
};

/// Takes a lock, so look an operator up once and keep the reference. Throws if there is none of that name.
OPMUX_API const Operator& find_operator(std::string_view name);

/// In order of definition. With a `name` such as "demo::add", only its overloads.
OPMUX_API std::vector<const Operator*> list_operators(std::string_view name = {});

namespace detail {

struct OperatorAccess {
  template <class Signature>
  static TypedOperator<Signature> unchecked(const Operator& op) {
    return TypedOperator<Signature>(op);
  }
  static bool is_observed(const Operator& op) { return op.observed_.load(std::memory_order_relaxed); }
  static OPMUX_DETAIL_INLINE void dispatch(const Operator& op, unsigned slot, const Value* arguments, Value* results) {
    op.dispatch(slot, arguments, results);
  }
};

/// A boxed call whose arguments are known to fit. With Trait::ReturnsArguments it does not set `results`.
OPMUX_API void dispatch(const Operator& op, const Value* arguments, Value* results);

}  // namespace detail
}  // namespace opmux
