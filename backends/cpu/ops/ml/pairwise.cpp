#include "ops/ml/pairwise.h"

#include "cpu/microkernels/typed/distances.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

namespace graphopt::cpu {
namespace {

template <class Real>
class DistancesKernel final : public target::Kernel {
 public:
  DistancesKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "vector:distances";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t rows = operands.input(0).dims()[0].value();
    const size_t depth = operands.input(1).dims()[0].value();
    const size_t columns = operands.input(1).dims()[1].value();
    const double time =
        microseconds({.fma_cycles = product_of(rows, depth, columns) / product_of(processor().lanes)}, 1, 1);
    const size_t tasks = target::tasks_for(rows, time, threads_);
    return Phase{.tasks = tasks, .microseconds = time, .run = [=](const KernelCall& call, const Task& task) {
                   const Share share(rows, tasks, task.index);
                   squared_distances(Distances<Real>{
                       call.input<Real>(0) + share.begin * depth, call.input<Real>(1),
                       call.output<Real>() + share.begin * columns, share.size(), depth, columns});
                 }};
  }

 private:
  int threads_;
};

class CouplingKernel final : public target::Kernel {
 public:
  CouplingKernel(const Node& node, Workers workers)
      : op_(*node.op().as<ops::PairwiseCoupling>()), threads_(workers.threads()) {
    info_.name = "loop:coupling";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kEntriesPerMicrosecond = 100;
    const size_t rows = operands.input(0).dims()[0].value();
    const double time = product_of(rows, op_.scratch_size()) / kEntriesPerMicrosecond;
    const size_t tasks = target::tasks_for(rows, time, threads_);
    return Phase{tasks, time, op_.scratch_size() * sizeof(double),
                 [=, this](const KernelCall& call, const Task& task) {
                   const Share share(rows, tasks, task.index);
                   for (size_t row = share.begin; row < share.end; ++row)
                     op_.couple(call.input<float>(0) + row * op_.pairs(),
                                call.output<float>() + row * op_.classes,
                                {task.scratch_as<double>(), op_.scratch_size()});
                 }};
  }

 private:
  ops::PairwiseCoupling op_;
  int threads_;
};

template <class Op>
std::optional<LayoutOffer> offer_on_real_rows(const Node& node, Layout region,
                                              const KernelContext& /*context*/) {
  const ElementType type = node.input(0)->type().element();
  const bool fits = node.op().is<Op>() && (type == ElementType::Float32 || type == ElementType::Float64);
  return fits && region == Layout::Plain ? std::optional(offer_through(node, region)) : std::nullopt;
}

KernelPtr make_distances(const Node& node, const KernelContext& context) {
  const bool is_double = node.input(0)->type().element() == ElementType::Float64;
  return (is_double ? construct<DistancesKernel<double>> : construct<DistancesKernel<float>>)(node, context);
}

}  // namespace

const KernelDef kSquaredDistances{
    .offer = offer_on_real_rows<ops::SquaredDistances>, .make = make_distances, .takes_free_sizes = true};

const KernelDef kPairwiseCoupling{.offer = offer_on_real_rows<ops::PairwiseCoupling>,
                                  .make = construct<CouplingKernel>,
                                  .takes_free_sizes = true};

}  // namespace graphopt::cpu
