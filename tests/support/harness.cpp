// Runs the case that is named on the command line, or all of them.
#include "harness.h"

#include <cstdlib>
#include <iostream>
#include <map>

namespace harness {
namespace {

std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

}  // namespace

bool add_case(const char* name, void (*body)()) noexcept { return cases().emplace(name, body).second; }

void fail(const char* file, int line, const std::string& message) {
  std::cerr << file << ':' << line << ": failed: " << message << '\n';
  std::_Exit(1);
}

}  // namespace harness

int main(int count, char** arguments) try {
  if (count > 1) return harness::cases().at(arguments[1])(), 0;
  for (const auto& [name, body] : harness::cases()) body();
} catch (const std::exception& error) {
  std::cerr << "unexpected exception: " << error.what() << '\n';
  return 1;
}
