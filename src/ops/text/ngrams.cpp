#include <algorithm>
#include <array>
#include <map>

#include "ops/common/axes.h"
#include "ops/data_movement/index_map.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

using ir::Strings;

/// Counts the n-grams of a pool in each row. The pool lists the 1-grams first, and `ngram_counts` says where
/// those of each length start in it.
struct TfIdfVectorizer : Definition<TfIdfVectorizer> {
  static constexpr std::string_view kName = "TfIdfVectorizer";
  enum class Mode : uint8_t { Tf, Idf, TfIdf };
  static constexpr std::array<std::string_view, 3> kModes{"TF", "IDF", "TFIDF"};
  Mode mode = Mode::Tf;
  int64_t min_gram_length = 1;
  int64_t max_gram_length = 1;
  int64_t max_skip_count = 0;
  Ints ngram_counts;
  Ints ngram_indexes;
  Ints pool_int64s;
  Strings pool_strings;
  ir::Floats weights;

  Fields fields() {
    return {{"mode", mode, kModes},
            {"min_gram_length", min_gram_length},
            {"max_gram_length", max_gram_length},
            {"max_skip_count", max_skip_count},
            {"ngram_counts", ngram_counts},
            {"ngram_indexes", ngram_indexes},
            {"pool_int64s", pool_int64s},
            {"pool_strings", pool_strings},
            {"weights", weights}};
  }
  static Signature describe() { return {.inputs = {kData}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Float32;
  }

  void infer(Inference& inference) const override {
    if (inference.rank(0) != 1) inference.require_rank(0, 2);
    if (ngram_indexes.empty() || std::ranges::min(ngram_indexes) < 0 || min_gram_length < 1 ||
        max_skip_count < 0)
      inference.reject("it needs n-grams, with no negative index, length or skip");
    Dims dims = inference.dims(0);
    dims.back() = Dim(std::ranges::max(ngram_indexes)) + 1;
    inference.set_dims(std::move(dims));
  }

  /// Each n-gram's place in the result.
  template <class Token>
  std::map<std::vector<Token>, int64_t> places(const std::vector<Token>& pool) const {
    std::map<std::vector<Token>, int64_t> all;
    for (int64_t length = 1, number = 0; length <= std::ssize(ngram_counts); ++length) {
      const int64_t end = length < std::ssize(ngram_counts) ? ngram_counts[length] : std::ssize(pool);
      for (int64_t first = ngram_counts[length - 1]; first < end; first += length) {
        if (first < 0 || first > std::ssize(pool) - length || number == std::ssize(ngram_indexes))
          fail(ErrorCode::InvalidModel, "its pool does not fit ngram_counts and ngram_indexes");
        all.emplace(std::vector(pool.begin() + first, pool.begin() + first + length),
                    ngram_indexes[number++]);
      }
    }
    return all;
  }

  template <class Token>
  std::vector<double> count(std::span<const Token> tokens, int64_t length, const std::vector<Token>& pool,
                            const Tensor& result) const {
    const auto known = places(pool);
    const int64_t longest = std::min(max_gram_length, std::ssize(ngram_counts));
    std::vector<double> counts(result.size());
    for (int64_t start = 0; start < std::ssize(tokens); ++start) {
      const int64_t row = start / length;
      for (int64_t skip = 0; skip <= std::min(max_skip_count, length); ++skip) {
        std::vector<Token> gram;
        for (int64_t i = start; i < (row + 1) * length && std::ssize(gram) < longest; i += skip + 1) {
          gram.push_back(tokens[i]);
          // A single token is the same at every skip.
          if (std::ssize(gram) < std::max<int64_t>(min_gram_length, skip > 0 ? 2 : 1)) continue;
          if (const auto found = known.find(gram); found != known.end())
            ++counts[row * result.shape().back() + found->second];
        }
      }
    }
    return counts;
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const Tensor& x = inputs[0];
    std::vector<double> counts =
        x.type() == ElementType::String
            ? count(std::span(x.data<std::string>(), x.size()), x.shape().back(), pool_strings, outputs[0])
            : count<int64_t>(read_elements<int64_t>(x), x.shape().back(), pool_int64s, outputs[0]);
    for (size_t i = 0; mode != Mode::Tf && i < counts.size(); ++i) {
      const size_t place = i % outputs[0].shape().back();
      if (mode == Mode::Idf) counts[i] = std::min(counts[i], 1.0);
      if (place < weights.size()) counts[i] *= weights[place];
    }
    write_elements(outputs[0], counts);
  }
};

}  // namespace

void add_ngram_ops(Registry& registry) { registry.add<TfIdfVectorizer>(); }

}  // namespace graphopt::ops
