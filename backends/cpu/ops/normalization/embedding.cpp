#include <algorithm>

#include "cpu/microkernels/f32/reduce.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

using Embedding = ops::EmbedLayerNormalization;

/// Each token's terms are summed where its result belongs, and normalized there.
class EmbeddingKernel final : public target::OpaqueKernel {
 public:
  EmbeddingKernel(const Node& node, Workers workers)
      : tokens_(nest_of(node)),
        width_(node.output()->dims().back().value()),
        count_(element_count(node.output()->type().shape()) / width_),
        epsilon_(node.op().as<Embedding>()->epsilon),
        has_bias_(node.input(1) != nullptr),
        workers_(workers) {
    info_.name = "vector:embedding";
    for (size_t i = Embedding::kFirstTable; i < node.inputs().size(); i += 2) {
      const ir::Value* indices = node.input(i + 1);
      terms_.push_back({i, indices != nullptr ? indices->type().element() : ElementType::Undefined,
                        node.input(i)->dims().front().value()});
    }
  }

  void run(const KernelCall& call) const override {
    static constexpr float kZero = 0;
    const Rows bias = has_bias_ ? Rows{call.input<float>(1), 0, 1} : Rows{&kZero, 0, 0};
    workers_.split(count_, divide_up(kElementsPerThread, width_), [&](size_t token, size_t end) {
      for (; token < end; ++token) {
        float* result = call.output<float>() + token * width_;
        const float* sum = row_of(call, 0, token);
        for (size_t term = 1; term < terms_.size(); ++term) {
          apply({Function::Kind::Add}, {sum, 0, 1}, {row_of(call, term, token), 0, 1}, result, 1, width_);
          sum = result;
        }
        normalize_rows(sum, {1, width_, 1}, {epsilon_}, {call.input<float>(0), 0, 1}, bias, result);
      }
    });
  }

 private:
  struct Term {
    size_t table;
    ElementType indices;  // Undefined if there are none.
    int64_t rows;
  };

  static LoopNest nest_of(const Node& node) {
    const auto leading = [](const ir::Value* rows) {
      Shape shape = rows->type().shape();
      shape.pop_back();
      return shape;
    };
    const Shape tokens = leading(node.output());
    std::vector<ir::Ints> strides;
    for (size_t i = Embedding::kFirstTable; i < node.inputs().size(); i += 2) {
      const ir::Value* indices = node.input(i + 1);
      strides.push_back(ops::broadcast_strides(
          indices != nullptr ? indices->type().shape() : leading(node.input(i)), tokens.size()));
    }
    return {tokens, strides};
  }

  const float* row_of(const KernelCall& call, size_t term, size_t token) const {
    const auto& [table, indices, rows] = terms_[term];
    size_t row = tokens_.offset(term, token);
    if (indices == ElementType::Int64) row = ops::resolve_index(call.input<int64_t>(table + 1)[row], rows);
    if (indices == ElementType::Int32) row = ops::resolve_index(call.input<int32_t>(table + 1)[row], rows);
    return call.input<float>(table) + row * width_;
  }

  LoopNest tokens_;
  std::vector<Term> terms_;
  size_t width_;
  size_t count_;
  float epsilon_;
  bool has_bias_;
  Workers workers_;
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

const KernelDef kEmbedding{.offer = offer_embedding, .make = construct<EmbeddingKernel>};

}  // namespace graphopt::cpu
