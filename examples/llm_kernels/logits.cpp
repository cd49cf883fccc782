// Runs a package that export.py wrote, with no Python. It prints the logits of the next token, one on each line.
#include <ATen/ops/tensor.h>
#include <c10/core/InferenceMode.h>
#include <opmux/torch.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <charconv>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

int64_t parse_token(const std::string& text, int64_t vocabulary_size) {
  int64_t token = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, token).ptr != end || token < 0 || token >= vocabulary_size) {
    throw std::invalid_argument("'" + text + "' is not a token from 0 to " + std::to_string(vocabulary_size - 1));
  }
  return token;
}

void print_logits(const std::string& path, const std::vector<std::string>& words) {
  // The package calls the operators by name, and torch looks them up when it loads the package.
  opmux::torch::register_library("llm");
  torch::inductor::AOTIModelPackageLoader package(path);

  const std::string vocabulary_size = package.get_metadata()["vocabulary_size"];
  if (vocabulary_size.empty()) throw std::invalid_argument(path + " was not written by export.py");
  std::vector<int64_t> tokens;
  for (const std::string& word : words) tokens.push_back(parse_token(word, std::stoll(vocabulary_size)));

  const c10::InferenceMode inference;
  const at::Tensor logits = package.run({at::tensor(tokens, at::kLong)}).at(0).to(at::kFloat);
  const auto values = logits.accessor<float, 1>();
  for (int64_t i = 0; i < values.size(0); ++i) std::printf("%.9g\n", values[i]);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: llm_logits PACKAGE TOKEN...\n", stderr);
    return 2;
  }
  try {
    print_logits(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "llm_logits: %s\n", error.what());
    return 1;
  }
}
