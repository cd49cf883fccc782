// time_calls ROUNDS: the C++ calls of opmux and of its peers.
#include "contenders.h"

int main(int count, char** arguments) try {
  const int rounds = std::stoi(std::vector<std::string>(arguments, arguments + count).at(1));
  print_fastest(joined({opmux_calls(), heuristic_calls(), c10_calls(), tvm_ffi_calls()}), rounds);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
