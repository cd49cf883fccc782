#include "arguments.h"

#include <cstring>

namespace opmux::jax {
namespace {

constexpr int64_t kFormat = 1;

enum Tag : uint8_t { kNone, kOperand, kSymbolicSize, kBool, kInt, kFloat, kComplex, kText, kDType, kDevice, kList };

template <class To, class From>
To bit_cast(From from) {
  To to{};
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

size_t words_for(size_t bytes) { return bytes / sizeof(int64_t) + (bytes % sizeof(int64_t) != 0 ? 1 : 0); }

}  // namespace

ArgumentWriter::ArgumentWriter(Span<const ReversedDimensions> layouts) : words_{kFormat} {
  for (const ReversedDimensions layout : layouts) words_.push_back(layout);
}

void ArgumentWriter::add(const Value& value) {
  const auto put = [&](std::initializer_list<int64_t> words) { words_.insert(words_.end(), words); };
  const auto put_text = [&](Tag tag, std::string_view text) {
    put({tag, static_cast<int64_t>(text.size())});
    const size_t start = words_.size();
    words_.resize(start + words_for(text.size()));
    text.copy(reinterpret_cast<char*>(words_.data() + start), text.size());
  };
  switch (value.kind()) {
    case Value::Kind::None: return put({kNone});
    case Value::Kind::Bool: return put({kBool, value.to<bool>() ? 1 : 0});
    case Value::Kind::Int: return put({kInt, value.to<int64_t>()});
    case Value::Kind::Float: return put({kFloat, bit_cast<int64_t>(value.to<double>())});
    case Value::Kind::Complex:
      return put(
          {kComplex, bit_cast<int64_t>(value.to<Scalar>().real()), bit_cast<int64_t>(value.to<Scalar>().imag())});
    case Value::Kind::String: return put_text(kText, value.to<std::string_view>());
    case Value::Kind::DType: return put({kDType, static_cast<int64_t>(value.to<DType>())});
    // The number of a backend's device type differs between processes.
    case Value::Kind::Device: return put_text(kDevice, to_string(value.to<Device>()));
    case Value::Kind::List:
      add_list(value.list().size());
      for (const Value& item : value.list()) add(item);
      return;
    case Value::Kind::Tensor: detail::fail("a tensor must be an operand");
  }
}

void ArgumentWriter::add_list(size_t length) { words_.insert(words_.end(), {kList, static_cast<int64_t>(length)}); }

void ArgumentWriter::add_operand() { words_.push_back(kOperand); }

void ArgumentWriter::add_symbolic_size() { words_.push_back(kSymbolicSize); }

ArgumentReader::ArgumentReader(Span<const int64_t> words, size_t buffer_count)
    : next_(words.begin()), end_(words.end()) {
  const int64_t format = take();
  OPMUX_CHECK(format == kFormat, "the program has arguments of format ", format, ", which needs a later opmux");
  layouts_ = take(buffer_count);
}

OPMUX_DETAIL_INLINE Span<const int64_t> ArgumentReader::take(size_t count) {
  OPMUX_CHECK(count <= static_cast<size_t>(end_ - next_), "the custom call's arguments are cut short");
  return {std::exchange(next_, next_ + count), count};
}

Value ArgumentReader::read(Operands& operands) {
  const auto text = [&] {
    const auto size = static_cast<size_t>(take());
    return std::string_view(reinterpret_cast<const char*>(take(words_for(size)).data()), size);
  };
  switch (const int64_t tag = take()) {
    case kNone: return {};
    case kOperand: return operands.next_tensor();
    case kSymbolicSize: return operands.next_size();
    case kBool: return take() != 0;
    case kInt: return take();
    case kFloat: return bit_cast<double>(take());
    case kComplex: {
      const Span<const int64_t> parts = take(2);
      return Scalar(bit_cast<double>(parts[0]), bit_cast<double>(parts[1]));
    }
    case kText: return detail::borrow_text(text());
    case kDType: {
      const int64_t number = take();
      OPMUX_CHECK(number >= 0 && number < detail::kDTypeCount, "the program has a dtype that needs a later opmux");
      return static_cast<DType>(number);
    }
    case kDevice: return parse_device(text());
    case kList: {
      const auto length = static_cast<size_t>(take());
      OPMUX_CHECK(length <= static_cast<size_t>(end_ - next_), "the custom call's arguments are cut short");
      Value list = Value::list_of_size(length);
      for (Value& item : list.mutable_list()) item = read(operands);
      return list;
    }
    default: detail::fail("the program has an argument of kind ", tag, ", which needs a later opmux");
  }
}

}  // namespace opmux::jax
