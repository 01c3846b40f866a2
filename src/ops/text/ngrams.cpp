#include "ops/text/ngrams.h"

#include <map>

#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

template <class Token>
std::vector<double> count_grams(const TfIdfVectorizer& op, std::span<const Token> tokens, int64_t length,
                                const std::vector<Token>& pool, const Tensor& result) {
  std::map<std::vector<Token>, int64_t> places;
  op.for_each_gram(pool.size(), [&](int64_t first, int64_t size, int64_t place) {
    places.emplace(std::vector(pool.begin() + first, pool.begin() + first + size), place);
  });
  const int64_t longest = std::min(op.max_gram_length, std::ssize(op.ngram_counts));
  std::vector<double> counts(result.size());
  for (int64_t start = 0; start < std::ssize(tokens); ++start) {
    const int64_t row = start / length;
    for (int64_t skip = 0; skip <= std::min(op.max_skip_count, length); ++skip) {
      std::vector<Token> gram;
      for (int64_t i = start; i < (row + 1) * length && std::ssize(gram) < longest; i += skip + 1) {
        gram.push_back(tokens[i]);
        if (std::ssize(gram) < op.shortest_gram(skip)) continue;
        if (const auto found = places.find(gram); found != places.end())
          ++counts[row * result.shape().back() + found->second];
      }
    }
  }
  return counts;
}

}  // namespace

void TfIdfVectorizer::infer(Inference& inference) const {
  if (inference.rank(0) != 1) inference.require_rank(0, 2);
  if (ngram_indexes.empty() || std::ranges::min(ngram_indexes) < 0 || min_gram_length < 1 ||
      max_skip_count < 0)
    inference.reject("it needs n-grams, with no negative index, length or skip");
  Dims dims = inference.dims(0);
  dims.back() = Dim(std::ranges::max(ngram_indexes)) + 1;
  inference.set_dims(std::move(dims));
}

void TfIdfVectorizer::for_each_gram(size_t pool_size,
                                    absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
  const auto size = static_cast<int64_t>(pool_size);
  for (int64_t length = 1, number = 0; length <= std::ssize(ngram_counts); ++length) {
    const int64_t end = length < std::ssize(ngram_counts) ? ngram_counts[length] : size;
    for (int64_t first = ngram_counts[length - 1]; first < end; first += length) {
      if (first < 0 || first > size - length || number == std::ssize(ngram_indexes))
        fail(ErrorCode::InvalidModel, "its pool does not fit ngram_counts and ngram_indexes");
      visit(first, length, ngram_indexes[number++]);
    }
  }
}

void TfIdfVectorizer::weigh(std::span<double> counts) const {
  for (size_t place = 0; mode != Mode::Tf && place < counts.size(); ++place) {
    if (mode == Mode::Idf) counts[place] = std::min(counts[place], 1.0);
    if (place < weights.size()) counts[place] *= weights[place];
  }
}

void TfIdfVectorizer::compute(Inputs inputs, Outputs outputs) const {
  const Tensor& x = inputs[0];
  std::vector<double> counts =
      x.type() == ElementType::String
          ? count_grams(*this, std::span(x.data<std::string>(), x.size()), x.shape().back(), pool_strings,
                        outputs[0])
          : count_grams<int64_t>(*this, read_elements<int64_t>(x), x.shape().back(), pool_int64s, outputs[0]);
  const size_t places = outputs[0].shape().back();
  for (size_t first = 0; first < counts.size(); first += places)
    weigh(std::span(counts).subspan(first, places));
  write_elements(outputs[0], counts);
}

void add_ngram_ops(Registry& registry) { registry.add<TfIdfVectorizer>(); }

}  // namespace graphopt::ops
