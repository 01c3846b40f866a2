#include <map>

#include "onnx/ml/tables.h"
#include "tensor/elements.h"

namespace graphopt::importer {
namespace {

/// Words become numbers first, whose n-grams have a fast kernel.
Values tfidf_vectorizer(Translation& node) {
  if (node.input(0)->type().element() != ElementType::String) return node.emit_self();
  const ir::Strings pool = node.take("pool_strings", ir::Strings{});
  node.take("pool_int64s");
  std::map<std::string_view, int64_t> numbers;
  Ints tokens;
  tokens.reserve(pool.size());
  for (const std::string& word : pool)
    tokens.push_back(numbers.try_emplace(word, std::ssize(numbers)).first->second);
  node.inputs[0] = look_up(node, node.input(0), tensor_of(pool), make_list(tokens), make_list({-1}));
  node.attributes.emplace_back("pool_int64s", std::move(tokens));
  return node.emit_self();
}

}  // namespace

Translators text_translators() { return {{"TfIdfVectorizer", tfidf_vectorizer}}; }

}  // namespace graphopt::importer
