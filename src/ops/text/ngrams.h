#pragma once

#include <algorithm>
#include <array>
#include <span>

#include <absl/functional/function_ref.h>
#include "ops/definition.h"

namespace graphopt::ops {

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
  ir::Strings pool_strings;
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
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  /// Calls visit(first token in the pool, length, place in the result) for each n-gram.
  void for_each_gram(size_t pool_size, absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) const;

  /// A single token is the same at every skip, and counts once.
  int64_t shortest_gram(int64_t skip) const { return std::max<int64_t>(min_gram_length, skip > 0 ? 2 : 1); }

  /// Turns the counts of one row into its results.
  void weigh(std::span<double> counts) const;
};

}  // namespace graphopt::ops
