#include "aten.h"

#include "words.h"

namespace opmux::torch::aten {
namespace {

/// Gives the stack, which then starts with the results. torch takes over the arguments.
template <class... Words>
std::array<Word, 1 + sizeof...(Words)> call(const char* name, const char* overload, Handle tensor, Words... others) {
  Handle own = nullptr;
  shim().copy_handle(tensor, &own);
  std::array<Word, 1 + sizeof...(Words)> stack = {to_word(own), others...};
  if (shim().call(name, overload, stack.data(), kOldestVersion) != 0) shim().fail(std::string("call ") + name);
  return stack;
}

OwnedHandle own(Word tensor) { return OwnedHandle(from_word<Handle>(tensor)); }

bool ask(const char* predicate, Handle tensor) { return from_word<bool>(call(predicate, "", tensor)[0]); }

}  // namespace

OwnedHandle as_strided(Handle tensor, Span<const int64_t> sizes, Span<const int64_t> strides, int64_t offset) {
  return own(call("aten::as_strided", "", tensor, list_word(sizes), list_word(strides), optional_word(offset))[0]);
}

OwnedHandle empty_view(Handle tensor) { return as_strided(tensor, {int64_t{0}}, {int64_t{1}}, 0); }

OwnedHandle view(Handle tensor, DType dtype) {
  return own(call("aten::view", "dtype", tensor, to_word(shim().dtypes.at(static_cast<size_t>(dtype))))[0]);
}

// A view shares its base's version, and writing an empty one changes nothing else. Inference tensors have no version.
void bump_version(Handle tensor) {
  if (!ask("aten::is_inference", tensor)) shim().check(shim().zero(empty_view(tensor).get()), "note a write");
}

// The primal is a view, so it is no leaf exactly if the tensor requires grad.
bool has_derivative(Handle tensor) {
  if (ask("aten::is_inference", tensor)) return false;
  const auto results = call("aten::_unpack_dual", "", tensor, Word{0});
  const OwnedHandle primal = own(results[0]);
  const OwnedHandle tangent = own(results[1]);
  bool has_tangent = false;
  shim().is_defined(tangent.get(), &has_tangent);
  return has_tangent || !ask("aten::is_leaf", primal.get());
}

}  // namespace opmux::torch::aten
