#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/ops/normalization/channel_planes.h"
#include "cpu/select/layouts.h"
#include "ops/normalization/normalization.h"
#include "platform/memory.h"
#include "tensor/elements.h"

namespace graphopt::cpu {
namespace {

bool has_constant_parameters(const Node& norm) {
  return std::ranges::all_of(norm.inputs().subspan(1),
                             [](const ir::Value* input) { return input->constant() != nullptr; });
}

template <class T>
class BatchNormKernel final : public target::Kernel {
 public:
  BatchNormKernel(const Node& node, Workers workers)
      : epsilon_(node.op().as<ops::BatchNormalization>()->epsilon),
        divides_(node.exactness == ir::Exactness::Full),
        threads_(workers.threads()) {
    info_ = {.name = "vector:batch_norm", .overwritable_inputs = {0}};
    if (!has_constant_parameters(node)) return;
    std::array<Tensor, kParameters> constants;
    Parameters data{};
    for (size_t i = 0; i < kParameters; ++i) {
      const Tensor own = node.input(1 + i)->constant()->tensor();
      constants[i] = make_tensor(node.output()->type().element(), own.shape(), read_elements<double>(own));
      data[i] = static_cast<const T*>(constants[i].raw_data());
    }
    prepacked_ = allocate_bytes(ChannelCoefficients<T>::bytes_for(constants[0].size()));
    find_coefficients(data, {prepacked_.get(), constants[0].size(), divides_});
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    ChannelPlanes planes(operands.output());
    if (planes.elements() == 0) return std::nullopt;
    if (planes.pixels == 1) planes.block = planes.channels;
    Phase phase =
        split(planes.elements() / planes.block, streaming_microseconds(2 * planes.elements() * sizeof(T)),
              threads_, [this, planes](const KernelCall& call, size_t begin, size_t end) {
                planes.rescale<T>(call.input<T>(0),
                                  {prepacked_ ? prepacked_.get() : call.scratch, planes.channels, divides_},
                                  begin * planes.block, end * planes.block, call.output<T>());
              });
    if (prepacked_) return phase;
    phase.begin = [this, channels = planes.channels](const KernelCall& call) {
      find_coefficients({call.input<T>(1), call.input<T>(2), call.input<T>(3), call.input<T>(4)},
                        {call.scratch, channels, divides_});
      return true;
    };
    BoundKernel bound(std::move(phase));
    bound.scratch_bytes = ChannelCoefficients<T>::bytes_for(planes.channels);
    return bound;
  }

 private:
  static constexpr size_t kParameters = 4;
  using Parameters = std::array<const T*, kParameters>;

  void find_coefficients(const Parameters& parameters, const ChannelCoefficients<T>& result) const {
    const auto [scales, biases, means, variances] = parameters;
    std::copy_n(biases, result.count, result.shifts);
    std::copy_n(means, result.count, result.centres);
    for (size_t i = 0; i < result.count; ++i) {
      const double deviation = std::sqrt(variances[i] + epsilon_);
      result.scales[i] = divides_ ? scales[i] : static_cast<T>(scales[i] / deviation);
      if (divides_) result.divisors[i] = static_cast<T>(deviation);
    }
  }

  double epsilon_;
  bool divides_;                          // By the deviation, which keeps whole numbers.
  std::shared_ptr<std::byte> prepacked_;  // The coefficients, unless each run computes them.
  int threads_;
};

KernelPtr make_batch_norm(const Node& node, const KernelContext& context) {
  return node.output()->type().element() == ElementType::Float64
             ? construct<BatchNormKernel<double>>(node, context)
             : construct<BatchNormKernel<float>>(node, context);
}

std::optional<LayoutOffer> offer_batch_norm(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  const ir::Type& type = node.output()->type();
  const bool fits =
      node.op().is<ops::BatchNormalization>() && fills_layout(type, region) &&
      (type.element() == ElementType::Float32 || type.element() == ElementType::Float64) &&
      (has_constant_parameters(node) || std::ranges::all_of(node.inputs(), [&](const ir::Value* input) {
         return input->type().element() == type.element();
       }));
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kBatchNorm{.offer = offer_batch_norm, .make = make_batch_norm, .takes_free_sizes = true};

}  // namespace graphopt::cpu
