#include "cpu/onednn/recurrent_layer.h"

#include <optional>

#include "cpu/onednn/kernel.h"
#include "ops/data_movement/index_map.h"
#include "ops/recurrent/recurrent.h"
#include "platform/memory.h"

namespace graphopt::cpu::onednn {
namespace {

using ops::Recurrent;
using Cell = Recurrent::Cell;
using Tag = dnnl::memory::format_tag;

Descriptor floats(const Shape& shape, Tag tag) { return {shape, dnnl::memory::data_type::f32, tag}; }

class Layer {
 public:
  Layer(const Node& node, std::optional<int64_t> chunk_direction, int64_t steps, Workers workers)
      : node_(node),
        op_(dynamic_cast<const Recurrent&>(node.op())),
        workers_(workers),
        chunk_direction_(chunk_direction),
        steps_(steps),
        ways_(chunk_direction ? 1 : op_.directions()),
        batch_(node.output()->dims()[2].value()),
        size_(node.output()->dims()[3].value()) {}

  KernelPtr lower() && {
    const Descriptor source =
        floats({steps_, batch_, node_.input(Recurrent::Weights)->dims()[2].value()}, Tag::tnc);
    const Descriptor results = floats({steps_, batch_, ways_ * size_}, Tag::tnc);
    const dnnl::rnn_primitive_desc_base description = describe(source, results);
    const bool is_in_order = ways_ == 1 || batch_ == 1;
    const Argument written =
        is_in_order ? Argument::output(results) : kernel_->scratch(DNNL_ARG_DST, results);
    arguments_.insert(
        arguments_.end(),
        {Argument::input(DNNL_ARG_SRC_LAYER, source, Recurrent::X), written,
         weights(DNNL_ARG_WEIGHTS_LAYER, Recurrent::Weights, description.weights_layer_desc()),
         weights(DNNL_ARG_WEIGHTS_ITER, Recurrent::Recurrence, description.weights_iter_desc())});
    kernel_->append(description, std::move(arguments_));
    if (!is_in_order) {
      Argument by_entry = written;
      by_entry.descriptor = floats({steps_, ways_, batch_, size_}, Tag::acbd);
      kernel_->append_reorder(by_entry, Argument::output(onednn::describe(node_.output()->type())));
    }
    return std::move(kernel_);
  }

 private:
  dnnl::rnn_primitive_desc_base describe(const Descriptor& source, const Descriptor& results) {
    using enum dnnl::rnn_direction;
    constexpr auto kKind = dnnl::prop_kind::forward_inference;
    const auto way = ways_ == 2 ? bidirectional_concat
                     : op_.direction == Recurrent::Direction::Reverse || chunk_direction_ == 1
                         ? unidirectional_right2left
                         : unidirectional_left2right;
    const Descriptor weights = floats({1, ways_, source.get_dims()[2], op_.gates(), size_}, Tag::any);
    const Descriptor recurrence = floats({1, ways_, size_, op_.gates(), size_}, Tag::any);
    const Descriptor first = state(DNNL_ARG_SRC_ITER, Argument::Source::Input, Recurrent::FirstHidden);
    const Descriptor last = state(DNNL_ARG_DST_ITER, Argument::Source::Output, 1);
    const Descriptor bias = biases();
    const dnnl::engine& engine = onednn::engine();
    const dnnl::primitive_attr attributes = begin_primitive(workers_);
    if (op_.cell() == Cell::Lstm) {
      return dnnl::lstm_forward::primitive_desc(
          engine, kKind, way, source, first,
          state(DNNL_ARG_SRC_ITER_C, Argument::Source::Input, Recurrent::FirstCell), weights, recurrence,
          bias, results, last, state(DNNL_ARG_DST_ITER_C, Argument::Source::Output, 2), attributes);
    }
    if (op_.cell() == Cell::Plain) {
      return dnnl::vanilla_rnn_forward::primitive_desc(engine, kKind, dnnl::algorithm::eltwise_tanh, way,
                                                       source, first, weights, recurrence, bias, results,
                                                       last, attributes);
    }
    if (op_.linear_before_reset)
      return dnnl::lbr_gru_forward::primitive_desc(engine, kKind, way, source, first, weights, recurrence,
                                                   bias, results, last, attributes);
    return dnnl::gru_forward::primitive_desc(engine, kKind, way, source, first, weights, recurrence, bias,
                                             results, last, attributes);
  }

  /// LSTM takes and gives both of its states or neither, so scratch memory receives one that is not wanted.
  Descriptor state(int id, Argument::Source source, size_t index) {
    const bool is_input = source == Argument::Source::Input;
    const bool is_given =
        chunk_direction_ || (is_input ? node_.input(index) != nullptr : index < node_.outputs().size());
    if (is_input && !is_given) return {};
    const Descriptor descriptor = floats({1, ways_, batch_, size_}, Tag::ldnc);
    arguments_.push_back(is_given ? Argument{id, descriptor, source, index}
                                  : kernel_->scratch(id, descriptor));
    return descriptor;
  }

  /// ONNX's gates in oneDNN's order.
  ir::Ints gate_order() const {
    return op_.cell() == Cell::Lstm  ? ir::Ints{0, 2, 3, 1}
           : op_.cell() == Cell::Gru ? ir::Ints{0, 1, 2}
                                     : ir::Ints{0};
  }

  /// Calls pack(plain, packed) with the part of a constant that belongs to these directions.
  Argument prepacked(int id, size_t input, const Descriptor& wanted,
                     absl::FunctionRef<void(const Tensor&, std::byte*)> pack) {
    if (ways_ == op_.directions()) return kernel_->prepacked(id, node_, input, wanted, pack);
    const int64_t direction = chunk_direction_.value_or(0);
    return kernel_->prepacked(
        id, node_, input, wanted,
        [&](const Tensor& plain, std::byte* packed) { pack(ops::picked(plain, 0, {direction}), packed); },
        text("direction {}:", direction));
  }

  Argument weights(int id, size_t input, const Descriptor& wanted) {
    return prepacked(id, input, wanted, [&](const Tensor& plain, std::byte* packed) {
      const Tensor ordered =
          ops::picked(plain.reshaped({ways_, op_.gates(), size_, plain.shape()[2]}), 1, gate_order());
      reorder(floats(wanted.get_dims(), Tag::ldgoi), ordered.raw_data(), wanted, packed, workers_);
    });
  }

  /// oneDNN takes one bias for each gate. ONNX's two are added, except where the reset gate is applied
  /// between them.
  Descriptor biases() {
    const int64_t gates = op_.gates();
    const int64_t count = op_.linear_before_reset ? gates + 1 : gates;
    const Descriptor descriptor = floats({1, ways_, count, size_}, Tag::ldgo);
    if (node_.input(Recurrent::Bias) == nullptr) {
      const std::shared_ptr<std::byte> zeros = allocate_bytes(descriptor.get_size());
      std::fill_n(zeros.get(), descriptor.get_size(), std::byte{0});
      arguments_.push_back({DNNL_ARG_BIAS, descriptor, Argument::Source::Prepacked, 0, zeros});
      return descriptor;
    }
    arguments_.push_back(
        prepacked(DNNL_ARG_BIAS, Recurrent::Bias, descriptor, [&](const Tensor& plain, std::byte* packed) {
          const Tensor ordered = ops::picked(plain.reshaped({ways_, 2, gates, size_}), 2, gate_order());
          for (int64_t row = 0; row < ways_ * 2 * gates; ++row) {
            const int64_t gate = row % (2 * gates) == 2 * gates - 1 ? count - 1 : row % gates;
            float* sums = reinterpret_cast<float*>(packed) + (row / (2 * gates) * count + gate) * size_;
            for (int64_t i = 0; i < size_; ++i) sums[i] += ordered.data<float>()[row * size_ + i];
          }
        }));
    return descriptor;
  }

  const Node& node_;
  const Recurrent& op_;
  Workers workers_;
  std::optional<int64_t> chunk_direction_;
  int64_t steps_;
  int64_t ways_;
  int64_t batch_;
  int64_t size_;
  std::unique_ptr<PrimitiveKernel> kernel_ = std::make_unique<PrimitiveKernel>(workers_);
  std::vector<Argument> arguments_;
};

}  // namespace

KernelPtr lower_recurrent(const Node& node, Workers workers) {
  return Layer(node, std::nullopt, node.output()->dims()[0].value(), workers).lower();
}

KernelPtr lower_recurrent_chunk(const Node& node, int64_t direction, int64_t steps, Workers workers) {
  return Layer(node, direction, steps, workers).lower();
}

}  // namespace graphopt::cpu::onednn
