#include "host.h"

#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "../core/process_state.h"

namespace opmux::detail {
namespace {

std::string read_line(std::FILE* file) {
  std::string line;
  for (int c = std::fgetc(file); c != EOF && c != '\n'; c = std::fgetc(file)) line += static_cast<char>(c);
  return line;
}

/// From the first processor's paragraph. Arm has numbers in the place of a name.
std::string read_cpu_model() {
  std::FILE* const file = std::fopen("/proc/cpuinfo", "re");
  if (file == nullptr) return "";
  std::string model;
  for (std::string line = read_line(file); !line.empty(); line = read_line(file)) {
    const std::string name = line.substr(0, line.find_first_of("\t:"));
    const size_t colon = line.find(": ");
    if (colon == std::string::npos || (name != "model name" && name != "CPU implementer" && name != "CPU part"))
      continue;
    model += (model.empty() ? "" : " ") + line.substr(colon + 2);
  }
  std::fclose(file);
  return model;
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): opmux never sets one
  return value != nullptr ? value : "";
}

const std::string& cpu_model() {
  struct Model {
    std::string text = read_cpu_model();
  };
  return process_wide<Model>().text;
}

int cpu_core_count() {
  cpu_set_t allowed;
  // The main thread's, since a worker may be pinned.
  if (sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace opmux::detail
