// A library of any size that takes no time to compile: bench::nothing's generated rows, copied under new names.
#include <bench/ops.h>

#include <ctime>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace {

using opmux::detail::Definition;
using opmux::detail::GeneratedKernel;
using opmux::detail::KernelTable;

constexpr std::string_view kOriginal = "bench::nothing";

/// The tables that a generated library has as constant data.
struct Tables {
  Tables(const char* library_name, int count) : name(library_name) {
    for (int i = 0; i < count; ++i) add_copy(operator_names.emplace_back(name + "::op_" + std::to_string(i)).c_str());
    kernel_table = {"ops.yaml", {kernels.data(), kernels.size()}};
    library.name = library.fingerprint = name.c_str();
    library.definitions = {definitions.data(), definitions.size()};
    library.kernel_tables = {&only_kernel_table, 1};
  }

  void add_copy(const char* operator_name) {
    for (const Definition& definition : bench::detail::library().definitions) {
      if (definition.schema.name != kOriginal) continue;
      Definition& copy = definitions.emplace_back(definition);
      copy.schema.name = operator_name;
      copy.handle = &handles.emplace_back(nullptr);
    }
    for (const KernelTable* table : bench::detail::library().kernel_tables) {
      for (const GeneratedKernel& kernel : table->kernels) {
        if (kernel.op == kOriginal) kernels.emplace_back(kernel).op = operator_name;
      }
    }
  }

  std::string name;
  std::deque<std::string> operator_names;
  std::deque<opmux::detail::OperatorHandle> handles;
  std::vector<Definition> definitions;
  std::vector<GeneratedKernel> kernels;
  KernelTable kernel_table{};
  const KernelTable* only_kernel_table = &kernel_table;
  opmux::detail::Library library = bench::detail::library();
};

}  // namespace

/// Registers `<library>::op_0` and so on as one library, as loading it would. Returns the CPU time in nanoseconds.
extern "C" double register_operators(const char* library, int count) {
  const auto* tables = new Tables(library, count);  // never freed, since the registry points into it
  const std::clock_t start = std::clock();
  opmux::detail::register_library(tables->library);
  return 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}
