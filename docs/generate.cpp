// Continues a text with a language model, greedily. It reads and prints token numbers, which the model's
// tokenizer turns into text.
//
//   generate MODEL.onnx COUNT TOKEN...

#include <graphopt/graphopt.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  if (argc < 4) {
    std::cerr << "usage: generate MODEL.onnx COUNT TOKEN...\n";
    return 2;
  }
  const graphopt::Session session(argv[1]);
  graphopt::State cache = session.make_state();
  std::vector<int64_t> tokens;
  for (int i = 3; i < argc; ++i) tokens.push_back(std::stoll(argv[i]));

  for (int left = std::stoi(argv[2]); left > 0; --left) {
    const auto count = static_cast<int64_t>(tokens.size());
    const int64_t total = cache.length() + count;
    const std::vector<int64_t> mask(static_cast<size_t>(total), 1);
    const graphopt::Tensor logits =
        session.run({{"input_ids", graphopt::Tensor::view(tokens, {1, count})},
                     {"attention_mask", graphopt::Tensor::view(mask, {1, total})}},
                    cache)[0];
    const float* end = logits.data<float>() + logits.size();
    const float* last_row = end - logits.shape().back();
    tokens = {std::max_element(last_row, end) - last_row};
    std::cout << tokens[0] << ' ' << std::flush;
  }
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
