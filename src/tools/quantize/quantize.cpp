#include <graphopt/quantize.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/data_movement/movement.h"
#include "passes/quantize/quantize.h"
#include "runtime/call_with.h"
#include "tools/common/comparison.h"
#include "tools/common/toolchain.h"
#include "tools/optimize/portable.h"
#include "tools/quantize/blocks.h"
#include "tools/quantize/qdq.h"

namespace graphopt::tools {
namespace {

using ir::Node;
using ir::Value;

constexpr size_t kAllSamples = SIZE_MAX;
constexpr size_t kSamplesForErrors = 8;

std::span<const float> reals_of(const Tensor& tensor) { return {tensor.data<float>(), tensor.size()}; }

void refuse_nan(const NamedTensors& sample) {
  for (const auto& [name, tensor] : sample) {
    if (tensor && tensor.type() == ElementType::Float32 &&
        std::ranges::any_of(reals_of(tensor), [](float value) { return std::isnan(value); }))
      fail(ErrorCode::InvalidInput, "input {} holds NaN", quote(name));
  }
}

void check(const Calibration& calibration, const QuantizeOptions& options) {
  if (calibration.names.empty() || !calibration.load)
    fail(ErrorCode::InvalidArgument, "the calibration has no samples");
  if (!(options.percentile > 50) || options.percentile > 100)
    fail(ErrorCode::InvalidArgument, "the percentile must be above 50 and at most 100, not {}",
         options.percentile);
  if (!(options.max_layer_error >= 0))
    fail(ErrorCode::InvalidArgument, "the largest error of a layer cannot be {}", options.max_layer_error);
}

void check(const WeightQuantizeOptions& options) {
  if (options.bits != 4 && options.bits != 8)
    fail(ErrorCode::InvalidArgument, "weights may have 4 or 8 bits, not {}", options.bits);
  const int64_t size = options.block_size;
  if (size < 16 || size > 256 || !std::has_single_bit(static_cast<uint64_t>(size)))
    fail(ErrorCode::InvalidArgument, "a block may have 16, 32, 64, 128 or 256 weights, not {}", size);
}

void refuse_if_quantized(const ir::Graph& graph) {
  if (passes::has_quantized_ops(graph)) fail(ErrorCode::Unsupported, "it is quantized already");
}

Exclusions nodes_named(const ir::Graph& graph, std::span<const std::string> names) {
  Exclusions nodes;
  for (const std::string& name : names) {
    bool found = false;
    for (const Node& node : graph.nodes()) {
      if (std::ranges::find(node.origins, name, &ir::Origin::name) == node.origins.end()) continue;
      nodes.emplace(&node, "it was asked for");
      found = true;
    }
    if (!found)
      fail(ErrorCode::InvalidArgument, "once optimized it has no node {} to keep in float", quote(name));
  }
  return nodes;
}

/// A layer must be a node of its own.
OptimizeOptions without_epilogues(const OptimizeOptions& given) {
  OptimizeOptions options = given;
  options.session.passes.disable("MatMulAddFusion").disable("MatMulScaleFusion").disable("GemmSumFusion");
  return options;
}

QuantizeReport write_quantized(const std::string& path, const std::string& output_path,
                               const OptimizeOptions& options, std::span<const std::string> other_inputs,
                               absl::FunctionRef<ir::Graph(const ir::Graph&, QuantizeReport&)> quantize) {
  const PortableModel model(path, output_path, without_epilogues(options), PortableModel::Defaults::Fold,
                            other_inputs);
  return guarded([&] { return text("cannot quantize {}", quote(path)); },
                 [&] {
                   QuantizeReport report{.warnings = model.warnings()};
                   const exporter::Written written = model.write(quantize(model.graph(), report));
                   report.opset = written.opset;
                   report.data_file = written.data_file;
                   return report;
                 });
}

void keep_largest(double& largest, double error) {
  largest = std::isnan(error) ? INFINITY : std::max(largest, error);
}

class Quantizer {
 public:
  Quantizer(const ir::Graph& graph, const Calibration& calibration, const QuantizeOptions& options)
      : graph_(graph), calibration_(calibration), options_(options), interface_(graph) {
    interface_.require_tensors();
    refuse_if_quantized(graph);
    excluded_ = nodes_named(graph, options.keep_in_float);
    for (const Node& node : graph.nodes()) {
      if (filter_axis_of(node) && !excluded_.contains(&node)) layers_.push_back(&node);
    }
    if (layers_.empty())
      fail(ErrorCode::Unsupported,
           "it has no float32 Conv, MatMul or Gemm with constant weights to quantize");
  }

  ir::Graph run(QuantizeReport& report) {
    const Coverage most(graph_, excluded_);
    const ir::ValueMap<Range> ranges = calibrate(most.tensors());
    report.layers = judge_layers(most.quant_params(ranges), ranges);

    const Coverage coverage(graph_, excluded_);
    // A Concat or a sum may have other parts quantized now that some layers are not.
    const auto is_known = [&](const Value* value) { return ranges.contains(value); };
    const bool knows_all = std::ranges::all_of(coverage.tensors(), is_known);
    ir::Graph quantized =
        with_qdq(graph_, coverage, coverage.quant_params(knows_all ? ranges : calibrate(coverage.tensors())),
                 options_.per_channel);
    report.in_float = coverage.in_float();
    report.outputs = judge_outputs(quantized);
    return quantized;
  }

 private:
  std::unique_ptr<runtime::Program> start(const ir::Graph& graph) const {
    const SessionOptions& given = options_.session;
    SessionOptions options;
    options.backend = given.backend;
    options.threads = given.threads;
    options.limits = given.limits;
    return compile(graph, options);
  }

  /// Visits at most `most` of the samples, evenly spread.
  void for_samples(const char* phase, size_t most, absl::FunctionRef<void(const NamedTensors&)> visit) const {
    const size_t count = std::min(most, calibration_.names.size());
    for (size_t done = 0; done < count; ++done) {
      const size_t index = done * calibration_.names.size() / count;
      const std::string& name = calibration_.names[index];
      if (options_.progress) options_.progress({phase, done, count, name});
      guarded([&] { return text("sample {}", quote(name)); },
              [&] {
                const NamedTensors sample = calibration_.load(index, interface_.inputs());
                refuse_nan(sample);
                visit(sample);
              });
    }
  }

  /// Of these tensors, and of every part of a Concat.
  ir::ValueMap<Range> calibrate(std::vector<const Value*> values) const {
    std::set<const Value*> listed(values.begin(), values.end());
    for (const Node& node : graph_.nodes()) {
      if (!node.op().is<ops::Concat>() || node.output()->type().element() != ElementType::Float32) continue;
      for (const Value* part : node.inputs()) {
        if (!part->constant() && listed.insert(part).second) values.push_back(part);
      }
    }
    const auto program = start(with_outputs(graph_, values));
    const auto observe = [&](const char* phase, const auto& take) {
      for_samples(phase, kAllSamples, [&](const NamedTensors& sample) {
        const std::vector<Tensor> tensors = program->run(sample);
        for (size_t i = 0; i < values.size(); ++i) take(i, reals_of(tensors[i]));
      });
    };

    ir::ValueMap<Range> ranges;
    observe("ranges", [&](size_t i, auto reals) { ranges[values[i]].widen(reals); });
    if (options_.ranges == Ranges::MinMax) return ranges;
    std::vector<Histogram> histograms;
    histograms.reserve(values.size());
    for (const Value* value : values) histograms.emplace_back(ranges[value]);
    observe("histograms", [&](size_t i, auto reals) { histograms[i].count(reals); });
    for (size_t i = 0; i < values.size(); ++i) {
      ranges[values[i]] = options_.ranges == Ranges::Entropy ? histograms[i].most_informative()
                                                             : histograms[i].central(options_.percentile);
    }
    return ranges;
  }

  /// Excludes the layers that would be ruined.
  std::vector<QuantizedLayer> judge_layers(const QuantParamMap& params, const ir::ValueMap<Range>& ranges) {
    std::vector<QuantizedLayer> judged(layers_.size());
    const auto program = start(with_layer_comparisons(graph_, layers_, params, options_.per_channel));
    for_samples("layers", kSamplesForErrors, [&](const NamedTensors& sample) {
      const std::vector<Tensor> results = program->run(sample);
      for (size_t i = 0; i < judged.size(); ++i)
        keep_largest(judged[i].error, relative_error(results[2 * i], results[(2 * i) + 1]));
    });
    for (size_t i = 0; i < judged.size(); ++i) {
      const Node* layer = layers_[i];
      const double error = judged[i].error;
      if (const Node* concat =
              find_crushed_concat(layer->input(0), params.at(layer->input(0)).scale, ranges)) {
        excluded_.emplace(concat, "its parts differ so much in range that one would be lost");
        excluded_.emplace(layer, text("it reads {}, which stays in float", quote(concat->name())));
      } else if (error > options_.max_layer_error) {
        excluded_.emplace(layer, text("its error would be {:.3g}, over {}", error, options_.max_layer_error));
      }
      judged[i] = {layer->name(), std::string(layer->op().name()), error, !excluded_.contains(layer)};
    }
    return judged;
  }

  std::vector<OutputError> judge_outputs(const ir::Graph& quantized) const {
    std::vector<OutputError> outputs;
    for (const ir::Output& output : graph_.outputs()) outputs.push_back({output.name});
    const auto before = start(graph_);
    const auto after = start(quantized);
    for_samples("outputs", kSamplesForErrors, [&](const NamedTensors& sample) {
      const std::vector<Tensor> expected = before->run(sample);
      const std::vector<Tensor> actual = after->run(sample);
      for (size_t i = 0; i < outputs.size(); ++i)
        keep_largest(outputs[i].error, compare(actual[i], expected[i], 0).error);
    });
    return outputs;
  }

  const ir::Graph& graph_;
  const Calibration& calibration_;
  const QuantizeOptions& options_;
  compiler::Interface interface_;
  std::vector<const Node*> layers_;
  Exclusions excluded_;
};

}  // namespace
}  // namespace graphopt::tools

namespace graphopt {

QuantizeReport quantize_model(const std::string& path, const std::string& output_path,
                              const Calibration& calibration, const QuantizeOptions& options) {
  return runtime::call_with(options.session, [&] {
    tools::check(calibration, options);
    return tools::write_quantized(path, output_path, options, calibration.files,
                                  [&](const ir::Graph& graph, QuantizeReport& report) {
                                    report.samples = calibration.names.size();
                                    report.skipped = calibration.skipped;
                                    return tools::Quantizer(graph, calibration, options).run(report);
                                  });
  });
}

QuantizeReport quantize_weights(const std::string& path, const std::string& output_path,
                                const WeightQuantizeOptions& options) {
  return runtime::call_with(options.session, [&] {
    tools::check(options);
    return tools::write_quantized(
        path, output_path, options, {}, [&](const ir::Graph& graph, QuantizeReport& report) {
          tools::refuse_if_quantized(graph);
          return tools::with_weights_in_blocks(graph, tools::nodes_named(graph, options.keep_in_float),
                                               options, report);
        });
  });
}

}  // namespace graphopt
