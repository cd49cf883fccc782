#include <dlfcn.h>
#include <edges/kernels.h>
#include <opmux/strided.h>

#include <algorithm>
#include <cstring>
#include <future>

namespace edges::kernels {

using namespace opmux;

namespace {

int calls = 0;

void fill(const Tensor& x, float value) {
  for_each_offset([&](int64_t i) { x.mutable_data<float>()[i] = value; }, x);
}

Tensor report(std::initializer_list<int64_t> numbers) {
  Tensor result = empty({3}, DType::Int64);
  std::copy(numbers.begin(), numbers.end(), result.mutable_data<int64_t>());
  return result;
}

int64_t bits_of(double number) {
  int64_t bits = 0;
  std::memcpy(&bits, &number, sizeof(bits));
  return bits;
}

}  // namespace

Tensor first(const Tensor& x, int64_t n) { return x.as_strided({n}, x.strides()); }

Tensor bits(const Tensor& x) {
  return from_blob(x.mutable_raw_data(), x.sizes(), x.strides(), DType::Int32, x.device(), [x](void*) {});
}

std::tuple<Tensor, Tensor> twins(const Tensor& x) {
  const Tensor both = x.clone();
  return {both, both};
}

Tensor tail(const Tensor& x) { return x.clone().as_strided({x.size(0) - 1}, {1}, 1); }

Tensor made_on_a_thread(const Tensor& x) {
  return std::async(std::launch::async, [&] { return x.clone(); }).get();
}

Tensor table(const Tensor& /*like*/) {
  static const Tensor ones = [] {
    Tensor made = empty({4}, DType::Float32);
    fill(made, 1);
    return made;
  }();
  return ones;
}

void write_then_fail(const Tensor& x) {
  fill(x, 7);
  throw Error("it failed");
}

void add_into(const Tensor& y, const Tensor& x) {
  for_each_offset([&](int64_t to, int64_t from) { y.mutable_data<float>()[to] += x.data<float>()[from]; }, y, x);
}

Tensor aligned(const Tensor& x) { return x.clone(); }

void negate_aligned(const Tensor& x) {
  for_each_offset([&](int64_t i) { x.mutable_data<float>()[i] *= -1; }, x);
}

void count_cpu(const Tensor& /*x*/, const Tensor& out) { fill(out, static_cast<float>(++calls)); }

void tick(const Tensor& /*x*/) { ++calls; }

Tensor show(const Tensor& /*x*/, DType dtype) { return report({0, static_cast<int64_t>(dtype), 0}); }
Tensor show(const Tensor& /*x*/, Device device) { return report({1, static_cast<int64_t>(device.type), device.index}); }
Tensor show(const Tensor& /*x*/, double number, int64_t more) { return report({2, bits_of(number), more}); }
Tensor show(const Tensor& /*x*/, const Scalar& number, bool /*as_scalar*/) {
  return report({10 + static_cast<int64_t>(number.kind()),
                 number.is_integral() ? number.to<int64_t>() : bits_of(number.real()), bits_of(number.imag())});
}
Tensor show(const Tensor& /*x*/, Span<const int64_t> sizes, std::optional<std::string_view> name) {
  return report({name ? 4 : 3, sizes.empty() ? -1 : sizes[0], sizes.empty() ? -1 : sizes[1]});
}

bool holds_gil(const Tensor& /*x*/) {
  return reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Check"))() != 0;
}

Tensor copy_first(const Tensor& x, const Tensor& /*other*/) { return x.clone(); }

}  // namespace edges::kernels
