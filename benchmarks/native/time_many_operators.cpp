// time_many_operators ROUNDS FEW MANY: registers FEW operators and then MANY, and each time calls the last of them.
#include <opmux/operator.h>

#include "timing.h"

extern "C" double register_operators(const char* library, int count);  // many_operators.cpp

namespace {

void load_and_call(const std::string& library, int count, int rounds) {
  using opmux::Tensor;
  using opmux::Value;
  print_timing("Registration at load", library, register_operators(library.c_str(), count));

  const Tensor a = opmux::empty({4}, opmux::DType::Float32);
  const Tensor b = a.clone();
  const Tensor out = a.clone();
  const opmux::Operator* op = &opmux::find_operator(library + "::op_" + std::to_string(count - 1));
  const auto typed = op->typed<void(const Tensor&, const Tensor&, const Tensor&)>();
  const auto boxed = [=] { op->call({Value::borrow(a), Value::borrow(b), Value::borrow(out)}, {}); };
  print_fastest({{"C++ typed call", library, repeating([=] { typed(a, b, out); })},
                 {"C++ boxed call", library, repeating(boxed)}},
                rounds);
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments, arguments + count);
  const int rounds = std::stoi(words.at(1));
  load_and_call("few", std::stoi(words.at(2)), rounds);
  load_and_call("many", std::stoi(words.at(3)), rounds);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
