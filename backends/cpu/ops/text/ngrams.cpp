#include "ops/text/ngrams.h"

#include <algorithm>
#include <bit>

#include "cpu/ops/data_movement/places.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

// TfIdfVectorizer on integer tokens.

namespace graphopt::cpu {
namespace {

/// A trie of the pool's n-grams, whose edges are in one open-addressing hash table.
class NgramTrie {
 public:
  static constexpr int64_t kNone = -1;

  struct Edge {
    int64_t token = 0;
    int64_t parent = kNone;  ///< A node is the slot of the edge that leads to it.
    int64_t place = kNone;   ///< In the result, if an n-gram ends here.
  };

  explicit NgramTrie(const ops::TfIdfVectorizer& op) {
    size_t tokens = 1;
    op.for_each_gram(op.pool_int64s.size(),
                     [&](int64_t /*first*/, int64_t length, int64_t /*place*/) { tokens += length; });
    edges_.resize(std::bit_ceil(kSlotsPerEdge * tokens));
    op.for_each_gram(op.pool_int64s.size(), [&](int64_t first, int64_t length, int64_t place) {
      int64_t node = root();
      for (const int64_t token : std::span(op.pool_int64s).subspan(first, length)) {
        const int64_t parent = std::exchange(node, child(node, token));
        edges_[node] = {token, parent, edges_[node].place};
      }
      if (edges_[node].place == kNone) edges_[node].place = place;
    });
  }

  int64_t root() const { return std::ssize(edges_); }
  const Edge& edge_to(int64_t node) const { return edges_[node]; }

  /// If there is no such child, a slot whose edge has no parent.
  int64_t child(int64_t parent, int64_t token) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const uint64_t hash =
        (static_cast<uint64_t>(token) + static_cast<uint64_t>(parent) * kGoldenRatio) * kGoldenRatio;
    for (size_t slot = hash >> (std::countl_zero(edges_.size()) + 1);;
         slot = (slot + 1) & (edges_.size() - 1)) {
      const Edge& edge = edges_[slot];
      if (edge.parent == kNone || (edge.parent == parent && edge.token == token))
        return static_cast<int64_t>(slot);
    }
  }

 private:
  static constexpr size_t kSlotsPerEdge = 4;

  std::vector<Edge> edges_;
};

class NgramKernel final : public target::Kernel {
 public:
  NgramKernel(const Node& node, Workers workers)
      : op_(*node.op().as<ops::TfIdfVectorizer>()), trie_(op_), threads_(workers.threads()) {
    info_.name = "loop:ngrams";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kLookupsPerMicrosecond = 200;
    const int64_t length = operands.input(0).dims().back().value();
    const size_t places = operands.output().dims().back().value();
    const size_t rows = product(operands.output().dims()).value() / places;
    const double microseconds =
        product_of(rows, length, std::min(op_.max_skip_count, length) + 1, op_.ngram_counts.size()) /
            kLookupsPerMicrosecond +
        streaming_microseconds(rows * places * sizeof(double));
    const size_t tasks = target::tasks_for(rows, microseconds, threads_);
    return Phase{
        .tasks = tasks,
        .microseconds = microseconds,
        .thread_scratch_bytes = places * sizeof(double),
        .run = [=, this, tokens = IndexInput(operands, 0)](const KernelCall& call, const Task& task) {
          const std::span counts(task.scratch_as<double>(), places);
          const Share share(rows, tasks, task.index);
          for (size_t row = share.begin; row < share.end; ++row) {
            std::ranges::fill(counts, 0);
            count(tokens.in(call), {row * length, (row + 1) * length}, counts);
            op_.weigh(counts);
            std::ranges::transform(counts, call.output<float>() + row * places,
                                   [](double each) { return static_cast<float>(each); });
          }
        }};
  }

 private:
  void count(Indices tokens, Share row, std::span<double> counts) const {
    const size_t most_skip = std::min<size_t>(op_.max_skip_count, row.size());
    for (size_t skip = 0; skip <= most_skip; ++skip) {
      const int64_t shortest = op_.shortest_gram(static_cast<int64_t>(skip));
      for (size_t start = row.begin; start < row.end; ++start) {
        int64_t node = trie_.root();
        int64_t length = 1;
        for (size_t i = start; i < row.end && length <= op_.max_gram_length; i += skip + 1, ++length) {
          node = trie_.child(node, tokens[i]);
          const NgramTrie::Edge& edge = trie_.edge_to(node);
          if (edge.parent == NgramTrie::kNone) break;
          if (length >= shortest && edge.place != NgramTrie::kNone) ++counts[edge.place];
        }
      }
    }
  }

  ops::TfIdfVectorizer op_;
  NgramTrie trie_;
  int threads_;
};

std::optional<LayoutOffer> offer_ngrams(const Node& node, Layout region, const KernelContext& /*context*/) {
  const ElementType tokens = node.input(0)->type().element();
  const bool fits =
      node.op().is<ops::TfIdfVectorizer>() && (tokens == ElementType::Int64 || tokens == ElementType::Int32);
  return fits && region == Layout::Plain ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kNgrams{.offer = offer_ngrams, .make = construct<NgramKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
