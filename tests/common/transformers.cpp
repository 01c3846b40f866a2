#include "common/transformers.h"

#include <cmath>
#include <map>
#include <numeric>

#include "base/format.h"
#include "common/networks.h"
#include "ir/clone.h"
#include "ir/parse.h"
#include "ops/registry.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::test {
namespace {

constexpr int64_t kSmallVocabulary = 9;  // random_inputs() gives integers from -8 to 8.

using SizeChanges = std::map<std::string, int64_t>;

/// Changes whole numbers that stand in a list.
std::string with_sizes(const std::string& source, const SizeChanges& changes) {
  std::string changed;
  for (size_t start = 0; start < source.size();) {
    const size_t end = std::min(source.find_first_of("[]{},", start), source.size() - 1);
    const std::string word = source.substr(start, end - start);
    changed += (changes.contains(word) ? std::to_string(changes.at(word)) : word) + source[end];
    start = end + 1;
  }
  return changed;
}

/// Weights keep a layer's results near unit size. The exports' integers are positions, and their bools true.
Tensor transformer_constant(const ir::Type& type, Random& random) {
  const Shape shape = type.shape();
  std::vector<double> values(element_count(shape), 1);
  if (type.element() == ElementType::Int64) std::iota(values.begin(), values.end(), 0);
  if (type.element() == ElementType::Float32) {
    const int64_t depth = shape.size() == 2   ? shape[0]
                          : shape.size() == 4 ? std::ssize(values) / shape[0]
                                              : 3;
    values = read_elements<double>(random_tensor(type.element(), shape, random));
    for (double& value : values) value *= std::sqrt(3 / static_cast<double>(depth));
  }
  return make_tensor(type.element(), shape, values);
}

ir::Graph load_transformer(std::string_view name, const TransformerSizes& sizes, SizeChanges changes) {
  const int64_t width = sizes.heads * sizes.head_size;
  changes.insert({{"12", sizes.heads}, {"64", sizes.head_size}, {"768", width}, {"3072", 4 * width}});
  Random random(5);
  return ir::parse(with_sizes(network_text(name), changes),
                   {.make_op =
                        [](std::string_view op, const ir::Attributes& attributes) {
                          return ops::Registry::instance().make(op, attributes);
                        },
                    .fill = [&](const ir::Type& type) { return transformer_constant(type, random); }});
}

}  // namespace

ir::Graph load_free_bert(const TransformerSizes& sizes) {
  return load_transformer("bert", sizes, {{"30522", kSmallVocabulary}});
}

ir::Graph load_bert(const TransformerSizes& sizes, int64_t tokens) {
  const std::vector types(3, ir::Type(ElementType::Int64, ir::to_dims(Shape{sizes.batch, tokens})));
  return ir::clone(load_free_bert(sizes), types);
}

NamedTensors bert_inputs(const ir::Graph& bert) {
  const Shape shape = bert.inputs()[0]->type().shape();
  std::vector<int64_t> mask;
  std::vector<int64_t> segments;
  for (int64_t sentence = 0; sentence < shape[0]; ++sentence) {
    for (int64_t token = 0; token < shape[1]; ++token) {
      mask.push_back(token < shape[1] - 2 * sentence ? 1 : 0);
      segments.push_back(2 * token / shape[1]);
    }
  }
  return {random_inputs(bert)[0],
          {"attention_mask", make_tensor(ElementType::Int64, shape, mask)},
          {"token_type_ids", make_tensor(ElementType::Int64, shape, segments)}};
}

ir::Graph load_vit(const TransformerSizes& sizes) {
  const ir::Type images(ElementType::Float32, ir::to_dims(Shape{sizes.batch, 3, 12, 12}));
  const SizeChanges changes{{"224", 12}, {"16", 4}, {"196", 9}, {"197", 10}, {"1000", 10}};
  return ir::clone(load_transformer("vit", sizes, changes), {&images, 1});
}

}  // namespace graphopt::test
