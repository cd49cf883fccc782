// Runs the case that is named on the command line, or all of them.
#include "harness.h"

#include <charconv>
#include <cstdint>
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

void Capture::fail(const char* file, int line, const char* condition) const {
  harness::fail(file, line, condition + values);
}

std::string show_float(double value) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value).ptr};
}

std::string show_address(const void* address) {
  char text[32];
  return "0x" + std::string(text, std::to_chars(text, std::end(text), reinterpret_cast<uintptr_t>(address), 16).ptr);
}

}  // namespace harness

int main(int count, char** arguments) try {
  if (count > 1) return harness::cases().at(arguments[1])(), 0;
  for (const auto& [name, body] : harness::cases()) body();
} catch (const std::exception& error) {
  std::cerr << "unexpected exception: " << error.what() << '\n';
  return 1;
}
