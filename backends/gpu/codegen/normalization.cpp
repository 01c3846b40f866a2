#include "ops/normalization/normalization.h"

#include <algorithm>
#include <cmath>

#include "gpu/codegen/family.h"
#include "gpu/codegen/formulas.h"
#include "gpu/codegen/row_input.h"
#include "gpu/codegen/scalars.h"
#include "ops/common/axes.h"

// Softmax and the norms: one or two reductions of a row, and then a pass that writes it.

namespace graphopt::gpu::codegen {
namespace {

/// The elements of a row that one work-item keeps in registers.
constexpr int64_t kMostHeld = 32;

/// Reads a row once if it fits into its work-items' registers, and otherwise once for each pass.
class RowKernel {
 public:
  /// An expression of one element.
  using Function = absl::FunctionRef<std::string(const std::string&)>;

  /// `parameters` are the node's scale and bias, as far as it has them.
  RowKernel(Writer& writer, const ir::Node& node, const std::vector<bool>& reduced,
            const std::vector<size_t>& parameters = {})
      : writer_(writer),
        output_(output_view(node)),
        parameters_(views_of(node, parameters)),
        input_(node),
        rows_(rows_of(reduced)),
        reducer_(writer, rows_) {
    input_.look_up(writer, reducer_);
    const int64_t share = reducer_.turns() * rows_.lanes;
    if (share > kMostHeld) return;
    held_ = writer.fresh_name("held");
    writer.line("float {}[{}];", held_, share);
    reducer_.for_turns([&](const Position& at, const Index& turn) {
      const Values values = input_.compute(writer, at);
      const Values places = held_in(turn);
      for (size_t lane = 0; lane < values.size(); ++lane) writer.line("{} = {};", places[lane], values[lane]);
    });
  }

  std::string first_element() const {
    std::string first = writer_.variable("float", "first", "0");
    reducer_.for_all_members(
        [&] { writer_.line("{} = {};", first, input_.compute(writer_, reducer_.row())[0]); });
    return first;
  }

  std::string reduce(std::string_view formula, float neutral, Function term) const {
    std::string total = writer_.variable("float", "total", literal(neutral));
    const auto take = [&](const Values& value) {
      writer_.line("{} = {};", total, substitute(formula, Values{total, value[0]}));
    };
    for_elements([&](const Position& /*at*/, const Values& elements) {
      for (const std::string& x : elements) take({term(x)});
    });
    reducer_.combine({{"float", total}}, take);
    return total;
  }

  std::string sum(Function term) const { return reduce("$0 + $1", 0, term); }

  std::string mean(Function term) const {
    const std::string count = as_real(rows_.along.count());
    return writer_.define("float", "mean", text("quotient({}, {})", sum(term), count));
  }

  void write_statistic(const TensorView& view, const std::string& value) const {
    reducer_.for_leader([&] { writer_.store(view, reducer_.row(), {value}); });
  }

  /// Writes result(x) * scale + bias.
  LaunchSequence finish(Function result) const {
    for_elements([&](const Position& at, Values elements) {
      for (std::string& x : elements) x = result(x);
      for (size_t i = 0; i < parameters_.size(); ++i) {
        const Values values = writer_.load(parameters_[i], at);
        for (size_t lane = 0; lane < values.size(); ++lane)
          elements[lane] += (i == 0 ? " * " : " + ") + values[lane];
      }
      writer_.store(output_, at, elements);
    });
    return {.launches = {writer_.finish()}, .fault = input_.fault()};
  }

 private:
  static std::vector<TensorView> views_of(const ir::Node& node, const std::vector<size_t>& inputs) {
    std::vector<TensorView> views;
    for (const size_t input : inputs) {
      if (node.input(input) != nullptr)
        views.push_back(broadcast_to(input_view(node, input), extents_of(*node.output())));
    }
    return views;
  }

  Rows rows_of(const std::vector<bool>& reduced) const {
    Rows rows = Rows::of(output_, reduced);
    rows.longest_share = kMostHeld;
    const auto is_read_as_float4 = [&](const TensorView& view) { return rows.along.reads_as_float4(view); };
    if (rows.along.moves_as_float4(output_) && input_.reads_as_float4(rows.along) &&
        std::ranges::all_of(parameters_, is_read_as_float4))
      rows.lanes = kFloat4Lanes;
    return rows;
  }

  Values held_in(const Index& turn) const {
    Values places;
    for (int64_t lane = 0; lane < rows_.lanes; ++lane)
      places.push_back(text("{}[{}]", held_, turn * rows_.lanes + lane));
    return places;
  }

  void for_elements(absl::FunctionRef<void(const Position&, Values)> body) const {
    if (held_.empty()) {
      reducer_.for_share(
          [&](const Position& at, const Index& /*step*/) { body(at, input_.compute(writer_, at)); });
    } else {
      reducer_.for_turns([&](const Position& at, const Index& turn) { body(at, held_in(turn)); });
    }
  }

  Writer& writer_;
  TensorView output_;
  std::vector<TensorView> parameters_;
  RowInput input_;
  Rows rows_;
  RowReducer reducer_;
  std::string held_;
};

LaunchSequence make_softmax(const ir::Node& node) {
  const ir::Op& op = last_op(node);
  const int64_t axis = dynamic_cast<const ops::SoftmaxLike&>(op).axis;

  Writer writer("softmax");
  const RowKernel row(writer, node, ops::axis_mask({axis}, node.output()->type().rank()));
  const std::string peak = row.reduce("fmax($0, $1)", -INFINITY, [](const std::string& x) { return x; });
  const std::string sum = row.sum([&](const std::string& x) { return text("exp({} - {})", x, peak); });
  if (op.is<ops::LogSoftmax>()) {
    const std::string norm = writer.define("float", "norm", text("log({})", sum));
    return row.finish([&](const std::string& x) { return text("{} - {} - {}", x, peak, norm); });
  }
  const std::string norm = writer.define("float", "norm", "1.0f / " + sum);
  return row.finish([&](const std::string& x) { return text("exp({} - {}) * {}", x, peak, norm); });
}

/// What the three norms have in common.
struct Norm {
  int64_t axis;
  float epsilon;
  std::vector<size_t> parameters;  ///< The inputs that are its scale and its bias.

  static Norm of(const ir::Node& node) {
    const ir::Op& op = last_op(node);
    if (const auto* embedding = op.as<ops::EmbedLayerNormalization>())
      return {-1, embedding->epsilon, {0, 1}};
    const auto steps = ir::epilogue_of(node.op());
    const size_t x = steps.empty() ? 0 : steps.back().first_input;
    if (const auto* rms = op.as<ops::RmsNormalization>()) return {rms->axis, rms->epsilon, {x + 1}};
    const auto& layer = *op.as<ops::LayerNormalization>();
    return {layer.axis, layer.epsilon, {x + 1, x + 2}};
  }

  std::vector<bool> reduced_axes(size_t rank) const {
    std::vector reduced(rank, true);
    std::fill_n(reduced.begin(), ops::resolve_axis(axis, rank), false);
    return reduced;
  }
};

LaunchSequence make_rms_norm(const ir::Node& node) {
  const Norm norm = Norm::of(node);
  Writer writer("rms_norm");
  const RowKernel row(writer, node, norm.reduced_axes(node.output()->type().rank()), norm.parameters);
  const std::string square = row.mean([](const std::string& x) { return text("{0} * {0}", x); });
  const std::string size =
      writer.define("float", "size", text("root({} + {})", square, literal(norm.epsilon)));
  return row.finish([&](const std::string& x) { return text("quotient({}, {})", x, size); });
}

LaunchSequence make_layer_norm(const ir::Node& node) {
  const Norm norm = Norm::of(node);
  Writer writer("layer_norm");
  const RowKernel row(writer, node, norm.reduced_axes(node.output()->type().rank()), norm.parameters);
  // Measured from the row's first element, small differences survive beside a large common offset.
  const std::string pivot = row.first_element();
  const std::string mean = row.mean([&](const std::string& x) { return text("({} - {})", x, pivot); });
  const auto centred = [&](const std::string& x) { return text("({} - {} - {})", x, pivot, mean); };
  const std::string variance = row.mean([&](const std::string& x) { return text("{0} * {0}", centred(x)); });
  const std::string deviation =
      writer.define("float", "deviation", text("root({} + {})", variance, literal(norm.epsilon)));

  const Values statistics{text("{} + {}", pivot, mean), "1.0f / " + deviation};
  for (size_t i = 1; i < node.outputs().size(); ++i)
    row.write_statistic(output_view(node, i), statistics[i - 1]);
  return row.finish([&](const std::string& x) { return text("quotient({}, {})", centred(x), deviation); });
}

std::string norm_refusal(const ir::Node& node) {
  if (last_op(node).is<ops::RmsNormalization>()) {
    // Its axis counts in the rank of what it normalizes.
    const auto has_full_rank = [&](const ir::Value* input) {
      return input != nullptr && input->type().rank() == node.output()->type().rank();
    };
    if (std::ranges::none_of(node.inputs().first(Norm::of(node).parameters[0]), has_full_rank))
      return "its scale adds axes";
  }
  return RowInput::refusal(node);
}

std::vector<Candidate> norm_candidates(const ir::Node& node) {
  return last_op(node).is<ops::RmsNormalization>() ? sole_candidate("rms_norm", node, make_rms_norm)
                                                   : sole_candidate("layer_norm", node, make_layer_norm);
}

}  // namespace

const Family kSoftmax{
    .covers = is_one_of<ops::Softmax, ops::LogSoftmax>,
    .refusal = RowInput::refusal,
    .candidates = [](const ir::Node& node) { return sole_candidate("softmax", node, make_softmax); },
    .takes_prologues = true};

const Family kLayerNormalization{
    .covers = is_one_of<ops::LayerNormalization, ops::RmsNormalization, ops::EmbedLayerNormalization>,
    .refusal = norm_refusal,
    .candidates = norm_candidates,
    .takes_prologues = true};

}  // namespace graphopt::gpu::codegen
