#include <algorithm>

#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/conv/conv_transpose.h"

namespace graphopt::cpu {
namespace {

/// Along each spatial axis, the input's pixels that keep all phases are one strided copy, and one that a crop
/// cuts through is another.
class InterleaveCopies {
 public:
  explicit InterleaveCopies(const Operands& operands)
      : op_(*operands.node().op().as<ops::Interleave>()),
        result_(operands.output().dims()),
        from_(dense_strides(operands.input(0))),
        to_(dense_strides(operands.output())) {
    const int64_t block = block_size(operands.output().layout());
    const int64_t blocks = result_[1].value() / op_.group / block;
    const int64_t group_step = ops::size_of(op_.factors) * blocks * from_[1].value();
    loops_ = {{result_[0].value(), from_[0].value(), to_[0].value()},
              {op_.group, group_step, blocks * to_[1].value()},
              {blocks, from_[1].value(), to_[1].value()},
              {block, 1, 1}};
    add_from_axis(2, group_step, 0, 0);
  }

  Phase phase(int threads) && { return std::move(copies_).phase(threads); }

 private:
  /// `all_phases` is the input's stride over the phases of this axis and those after it.
  void add_from_axis(size_t axis, int64_t all_phases, int64_t from, int64_t to) {
    if (axis == result_.size()) return copies_.add({0, from}, {0, to}, loops_);
    const int64_t factor = op_.factors[axis - 2];
    const int64_t crop = op_.crops[axis - 2];
    const int64_t phase_step = all_phases / factor;
    const int64_t from_step = from_[axis].value();
    const int64_t to_step = to_[axis].value();
    for (int64_t done = 0, size = result_[axis].value(); done < size;) {
      const int64_t phase = (crop + done) % factor;
      const int64_t phases = std::min(factor - phase, size - done);
      const int64_t pixels = phases == factor ? (size - done) / factor : 1;
      loops_.push_back({pixels, from_step, factor * to_step});
      loops_.push_back({phases, phase_step, to_step});
      add_from_axis(axis + 1, phase_step, from + (crop + done) / factor * from_step + phase * phase_step,
                    to + done * to_step);
      loops_.resize(loops_.size() - 2);
      done += pixels * phases;
    }
  }

  const ops::Interleave& op_;
  const ir::Dims& result_;
  AxisStrides from_;
  AxisStrides to_;
  CopyLoops loops_;
  StridedCopies copies_{sizeof(float)};
};

class InterleaveKernel final : public target::Kernel {
 public:
  InterleaveKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "copy:interleave";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    return InterleaveCopies(operands).phase(threads_);
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_interleave(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  const auto* op = node.op().as<ops::Interleave>();
  const ir::Type& result = node.output()->type();
  if (op == nullptr || result.element() != ElementType::Float32 || !fills_layout(result, region) ||
      !result.dims()[1].exact_divide(op->group * block_size(region))) {
    return std::nullopt;
  }
  return offer_through(node, region);
}

}  // namespace

const KernelDef kInterleave{
    .offer = offer_interleave, .make = construct<InterleaveKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
