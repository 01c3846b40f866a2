#include <algorithm>

#include "cpu/microkernels/f32/elementwise.h"
#include "cpu/microkernels/reduction/normalize.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"

namespace graphopt::cpu {
namespace {

using Embedding = ops::EmbedLayerNormalization;

/// Each token's terms are summed where its result belongs, and normalized there.
class EmbeddingKernel final : public target::Kernel {
 public:
  EmbeddingKernel(const Node& node, Workers workers)
      : epsilon_(node.op().as<Embedding>()->epsilon),
        has_bias_(node.input(1) != nullptr),
        threads_(workers.threads()) {
    info_.name = "vector:embedding";
    for (size_t i = Embedding::kFirstTable; i < node.inputs().size(); i += 2) {
      const ir::Value* indices = node.input(i + 1);
      terms_.push_back({i, indices != nullptr ? indices->type().element() : ElementType::Undefined});
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const PerAxis shape = leading_extents(operands.output(), 1);
    SmallVector<PerAxis, 3> strides;
    SmallVector<int64_t, 3> table_rows;
    for (const Term& term : terms_) {
      const ir::Type& table = operands.input(term.table);
      strides.push_back(broadcasting_strides(operands.has(term.table + 1)
                                                 ? logical_extents(operands.input(term.table + 1))
                                                 : leading_extents(table, 1),
                                             shape.size()));
      table_rows.push_back(table.dims().front().value());
    }
    const size_t width = operands.output().dims().back().value();
    return split(ops::size_of(shape),
                 streaming_microseconds((terms_.size() + 2) * operands.output().byte_size()), threads_,
                 [this, tokens = Tokens{{shape, strides}, std::move(table_rows), width}](
                     const KernelCall& call, size_t token, size_t end) {
                   for (; token < end; ++token) embed(call, tokens, token);
                 });
  }

 private:
  struct Term {
    size_t table;
    ElementType indices;  // Undefined if there are none.
  };

  struct Tokens {
    LoopNest nest;
    SmallVector<int64_t, 3> table_rows;
    size_t width;
  };

  void embed(const KernelCall& call, const Tokens& tokens, size_t token) const {
    static constexpr float kZero = 0;
    const Coefficients<float> bias{has_bias_ ? call.input<float>(1) : &kZero, 0, has_bias_ ? 1U : 0U};
    float* result = call.output<float>() + token * tokens.width;
    const float* sum = row_of(call, tokens, 0, token);
    for (size_t term = 1; term < terms_.size(); ++term) {
      apply({Function::Kind::Add}, {sum, 0, 1}, {row_of(call, tokens, term, token), 0, 1}, result, 1,
            tokens.width);
      sum = result;
    }
    normalize_rows(sum, {1, tokens.width, 1}, {epsilon_}, {call.input<float>(0), 0, 1}, bias, result);
  }

  const float* row_of(const KernelCall& call, const Tokens& tokens, size_t term, size_t token) const {
    const auto& [table, indices] = terms_[term];
    const int64_t rows = tokens.table_rows[term];
    size_t row = tokens.nest.offset(term, token);
    if (indices == ElementType::Int64) row = ops::resolve_index(call.input<int64_t>(table + 1)[row], rows);
    if (indices == ElementType::Int32) row = ops::resolve_index(call.input<int32_t>(table + 1)[row], rows);
    return call.input<float>(table) + row * tokens.width;
  }

  std::vector<Term> terms_;
  float epsilon_;
  bool has_bias_;
  int threads_;
};

std::optional<LayoutOffer> offer_embedding(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  if (!node.op().is<Embedding>() || region != Layout::Plain ||
      node.output()->type().element() != ElementType::Float32)
    return std::nullopt;
  const ir::Dim& width = node.output()->dims().back();
  for (size_t i = 0; i < node.inputs().size(); i += i < Embedding::kFirstTable ? 1 : 2) {
    const ir::Value* rows = node.input(i);
    if (rows == nullptr && i == 1) continue;
    if (rows == nullptr || rows->type().rank() == 0 || rows->dims().back() != width) return std::nullopt;
    if (i < Embedding::kFirstTable ? product(rows->dims()) != width
                                   : node.input(i + 1) != nullptr && rows->type().rank() != 2)
      return std::nullopt;
  }
  return offer_through(node, region);
}

}  // namespace

const KernelDef kEmbedding{
    .offer = offer_embedding, .make = construct<EmbeddingKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
