#include <fmt/format.h>
#include <graphopt/quantize.h>

#include <algorithm>

#include "commands.h"
#include "float_table.h"
#include "json.h"
#include "option_values.h"
#include "samples.h"
#include "text.h"

namespace graphopt::cli {
namespace {

void show_progress(const QuantizeProgress& progress) {
  fmt::println(stderr, "{} [{}/{}] {}", progress.stage, progress.done + 1, progress.total,
               printable(progress.sample));
}

void print_tables(const QuantizeResult& result) {
  const QuantizeReport& report = result.report;
  const bool has_4_bits = std::ranges::count(report.layers, 4, &QuantizedLayer::bits) > 0;
  Table facts = Table::of_facts();
  facts.add_row({"Written", result.output});
  if (!report.data_file.empty()) facts.add_row({"Weights", report.data_file});
  if (report.samples > 0) facts.add_row({"Samples", std::to_string(report.samples)});
  facts.add_row({fmt::format("Layers in {}", has_4_bits ? "4 or 8 bits" : "8 bits"),
                 fmt::format("{} of {}", std::ranges::count_if(report.layers, &QuantizedLayer::is_quantized),
                             report.layers.size())});
  facts.print();
  print_section(skipped_table(report.skipped));

  Table layers({Table::left("Layer"), Table::left("Op"), Table::right("Error"), Table::left("Runs in")});
  for (const QuantizedLayer& layer : report.layers)
    layers.add_row({layer.node, layer.op, fmt::format("{:.4f}", layer.error),
                    layer.is_quantized ? fmt::format("int{}", layer.bits) : "float32"});
  print_section(layers);
  print_section(float_table(report.in_float));

  Table outputs({Table::left("Output"), Table::right("Error")});
  for (const auto& [name, error] : report.outputs) outputs.add_row({name, fmt::format("{:.4f}", error)});
  print_section(outputs);
}

QuantizeReport quantize_with_samples(const Arguments& arguments) {
  if (arguments.quantize.folder.empty()) throw UsageError("--calibration or --weight-bits is required");
  const Calibration calibration = find_samples(
      arguments.quantize.folder, Model::unoptimized(arguments.model_path, arguments.model), arguments);
  QuantizeOptions options = arguments.quantize.options;
  static_cast<OptimizeOptions&>(options) = optimize_options(arguments);
  options.progress = show_progress;
  return quantize_model(arguments.model_path, arguments.optimize.output, calibration, options);
}

QuantizeReport quantize_weights_only(const Arguments& arguments, int bits) {
  const QuantizeArguments& given = arguments.quantize;
  if (!given.calibration_flag.empty())
    throw UsageError(given.calibration_flag + " does not go with --weight-bits");
  WeightQuantizeOptions options;
  static_cast<OptimizeOptions&>(options) = optimize_options(arguments);
  options.bits = bits;
  options.block_size = given.block_size.value_or(options.block_size);
  options.keep_in_float = given.options.keep_in_float;
  return quantize_weights(arguments.model_path, arguments.optimize.output, options);
}

}  // namespace

ExitStatus quantize_command(const Arguments& arguments) {
  const std::optional<int> bits = arguments.quantize.weight_bits;
  const QuantizeResult result{
      arguments.model_path, arguments.optimize.output,
      bits ? quantize_weights_only(arguments, *bits) : quantize_with_samples(arguments)};
  print_warnings(result.report.warnings);
  arguments.format == Format::Json ? print_json(result) : print_tables(result);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
