#include "internals.h"

#include <opmux/detail/platform.h>

#include <algorithm>
#include <array>

#include "../../torch/tensors.h"

namespace opmux::python {
namespace {

constexpr std::string_view kTestedReleases[] = {"2.11.", "2.12.", "2.13.", "2.14."};
/// The keys are the last field of a TensorImpl, which has about this many words.
constexpr size_t kWordsSearched = 24;
// How many words before the keys these fields are. The rank is followed by room for five sizes, and then five strides.
constexpr size_t kDTypeBeforeKeys = 1;
constexpr size_t kOffsetBeforeKeys = 3;
constexpr size_t kRankBeforeKeys = 14;
constexpr size_t kInlineRank = 5;
// The words of a StorageImpl.
constexpr size_t kStorageData = 2;
constexpr size_t kStorageBytes = 6;

/// "2.13.0+cpu" is a release, and "2.13.0a0+git1234" is not.
bool is_tested(std::string_view version) {
  version = version.substr(0, version.find('+'));
  return std::any_of(std::begin(kTestedReleases), std::end(kTestedReleases), [&](std::string_view release) {
    return version.substr(0, release.size()) == release &&
           version.find_first_not_of("0123456789", release.size()) == std::string_view::npos;
  });
}

torch::Address find_symbol(const char* library, const char* name) {
  return {detail::platform::find_symbol(library, name)};
}

/// The variable is thread-local, so this is the calling thread's copy.
const void* find_local_keys() { return find_symbol("libc10.so", "_ZN3c104impl26raw_local_dispatch_key_setE").address; }

uint64_t unsigned_of(const Ref& number) {
  const uint64_t value = PyLong_AsUnsignedLongLong(number.get());
  if (PyErr_Occurred() != nullptr) throw_python_error();
  return value;
}

}  // namespace

uint64_t bits_of(const Ref& key_set) { return unsigned_of(key_set.attribute("raw_repr")()); }

uint64_t bits_of_key(const Ref& core, const char* name) {
  return bits_of(core.attribute("DispatchKeySet")(core.attribute("_dispatch_key_parse")(make_str(name))));
}

std::optional<TorchInternals> TorchInternals::find(const Ref& torch) {
  // The variable lets tests run the code for an untested release.
  if (!detail::platform::environment_variable("_OPMUX_ASK_TORCH").empty()) return std::nullopt;
  if (!is_tested(text_of(torch.attribute("__version__").get()))) return std::nullopt;
  TorchInternals internals;
  if (!internals.find_functions() || !internals.agrees_on_thread(torch)) return std::nullopt;
  // The probe is allocated through the shim, so that no active mode or transform sees it.
  const torch::TorchCaller caller;
  const Ref probe = internals.to_object(torch::to_torch(empty({1}, DType::Float32)).get());
  const bool agrees = internals.find_fields(probe, torch.attribute("_C")) && internals.agrees_on_version(probe) &&
                      internals.agrees_on_fields();
  return agrees ? std::optional(internals) : std::nullopt;
}

const TorchInternals::LocalKeys& TorchInternals::local_keys() {
  thread_local const void* own = nullptr;
  if (OPMUX_DETAIL_UNLIKELY(own == nullptr)) own = find_local_keys();
  return *static_cast<const LocalKeys*>(own);
}

bool TorchInternals::find_functions() {
  wrap_ = find_symbol("libtorch_python.so", "_Z16THPVariable_WrapRKN2at10TensorBaseE");
  bump_version_ = find_symbol("libtorch_cpu.so", "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE");
  has_function_mode_ = find_symbol("libtorch_cpu.so", "_ZN2at4impl27torch_function_mode_enabledEv");
  has_observer_ = find_symbol("libtorch_cpu.so", "_ZN2at12hasCallbacksEv");
  return wrap_ != nullptr && bump_version_ != nullptr && has_function_mode_ != nullptr && has_observer_ != nullptr &&
         find_local_keys() != nullptr;
}

/// Finds each field by its value. The autograd metadata is the only word that setting requires_grad changes from zero.
bool TorchInternals::find_fields(const Ref& probe, const Ref& core) {
  const torch::Handle tensor = handle(probe.get());
  if (reinterpret_cast<uintptr_t>(tensor_impl(tensor)) != unsigned_of(probe.attribute("_cdata"))) return false;
  const auto asked_keys = [&] { return bits_of(core.attribute("_dispatch_keys")(probe)); };
  std::array<uint64_t, kWordsSearched> before{};
  for (const uint64_t wanted = asked_keys();; ++keys_index_) {
    if (keys_index_ == kWordsSearched) return false;
    before[keys_index_] = keys(tensor);
    if (before[keys_index_] == wanted) break;
  }
  if (PyObject_SetAttrString(probe.get(), "requires_grad", Py_True) != 0) throw_python_error();
  int changes = 0;
  for (size_t index = 0; index < keys_index_; ++index) {
    if (before[index] != 0 || word(tensor, index) == 0) continue;
    autograd_index_ = index;
    ++changes;
  }
  dense_cpu_keys_ = bits_of_key(core, "CPU");
  plain_cpu_keys_ = dense_cpu_keys_;
  for (const char* key : {"AutogradCPU", "AutocastCPU", "ADInplaceOrView"}) plain_cpu_keys_ |= bits_of_key(core, key);
  core.attribute("_set_neg")(probe, make_bool(true));
  return changes == 1 && keys(tensor) == asked_keys() && keys(tensor) != before[keys_index_];
}

bool TorchInternals::read_fields(torch::Handle tensor, torch::TensorFields& fields) const {
  const uint64_t own_keys = keys(tensor);
  const auto* shape = reinterpret_cast<const int64_t*>(tensor_impl(tensor)) + keys_index_ - kRankBeforeKeys;
  const auto rank = static_cast<size_t>(shape[0]);
  // The storage is the field before autograd's.
  const auto* storage = torch::from_ivalue<const int64_t*>(word(tensor, autograd_index_ - 1));
  if ((own_keys & dense_cpu_keys_) != dense_cpu_keys_ || (own_keys & ~plain_cpu_keys_) != 0) return false;
  if (rank > kInlineRank || storage == nullptr) return false;
  fields = {{shape + 1, rank},
            shape + 1 + kInlineRank,
            static_cast<uint16_t>(word(tensor, keys_index_ - kDTypeBeforeKeys)),
            {torch::shim().cpu, -1},
            static_cast<int64_t>(word(tensor, keys_index_ - kOffsetBeforeKeys)),
            storage[kStorageBytes],
            torch::from_ivalue<char*>(storage[kStorageData])};
  return true;
}

/// Checks read_fields() on a view whose sizes, strides and offset all differ, so that no mix-up can pass.
bool TorchInternals::agrees_on_fields() const {
  Tensor view = empty({1000}, DType::Float64).as_strided({2, 3, 4, 5, 6}, {101, 53, 23, 11, 9}, 13);
  const void* data = view.raw_data();
  const torch::OwnedHandle tensor = torch::to_torch(std::move(view));
  const torch::TensorFields asked = torch::ask_fields(tensor.get());
  torch::TensorFields read{};
  return keys_index_ >= kRankBeforeKeys && read_fields(tensor.get(), read) && read.sizes == asked.sizes &&
         std::equal(read.strides, read.strides + read.sizes.size(), asked.strides) && read.dtype == asked.dtype &&
         read.offset == asked.offset && read.storage_bytes == asked.storage_bytes &&
         read.storage + read.offset * element_size(DType::Float64) == data;
}

bool TorchInternals::agrees_on_version(const Ref& probe) const {
  if (probe.attribute("is_inference")().get() == Py_True) return true;  // it has no version
  bump_version(handle(probe.get()));
  return unsigned_of(probe.attribute("_version")) == 1;
}

/// Toggles autocast and restores it, to check that the thread's keys change with it.
bool TorchInternals::agrees_on_thread(const Ref& torch) const {
  const Ref core = torch.attribute("_C");
  const Ref cpu = make_str("cpu");
  const uint64_t included = bits_of(core.attribute("_dispatch_tls_local_include_set")());
  const uint64_t by_default = bits_of_key(core, "BackendSelect") | bits_of_key(core, "ADInplaceOrView");
  bool agrees = local_keys().included == (included ^ by_default) &&
                has_function_mode() == (core.attribute("_is_torch_function_mode_enabled")().get() == Py_True);
  const bool was_on = torch.attribute("is_autocast_enabled")(cpu).get() == Py_True;
  for (const bool is_on : {!was_on, was_on}) {
    torch.attribute("set_autocast_enabled")(cpu, make_bool(is_on));
    agrees &= ((local_keys().excluded & bits_of_key(core, "AutocastCPU")) != 0) == is_on;
  }
  return agrees;
}

}  // namespace opmux::python
