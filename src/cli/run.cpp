#include <fmt/format.h>
#include <graphopt/tensor_files.h>

#include <algorithm>
#include <cmath>

#include "commands.h"
#include "elements.h"
#include "files.h"
#include "json.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

OutputSummary summarize(const std::string& name, const Tensor& tensor) {
  OutputSummary summary{.name = name, .tensor = tensor};
  if (tensor.type() == ElementType::String || is_complex(tensor.type())) return summary;

  Statistics statistics{.min = INFINITY, .max = -INFINITY};
  double sum = 0;
  for (size_t i = 0; i < tensor.size(); ++i) {
    const double value = number_at(tensor, i);
    if (!std::isfinite(value)) {
      ++summary.non_finite;
      continue;
    }
    if (value > statistics.max) statistics.argmax = i;
    statistics.max = std::max(statistics.max, value);
    statistics.min = std::min(statistics.min, value);
    sum += value;
  }
  if (const size_t finite = tensor.size() - summary.non_finite; finite > 0) {
    statistics.mean = sum / static_cast<double>(finite);
    summary.statistics = statistics;
  }
  return summary;
}

/// A tensor of a result.
struct Part {
  std::string name;
  std::string stem;  ///< Of its file.
  Tensor tensor;
};

std::vector<Part> parts_of(const TensorInfo& output, size_t number, const AnyValue& value) {
  const std::string stem = fmt::format("output_{}", number);
  if (value.is_tensor()) return {{output.name, stem, value.tensor()}};
  if (value.is_map())
    return {{output.name + ".keys", stem + "_keys", value.map().keys},
            {output.name + ".values", stem + "_values", value.map().values}};
  std::vector<Part> parts;
  for (size_t i = 0; value.is_sequence() && i < value.sequence().size(); ++i)
    parts.push_back(
        {fmt::format("{}[{}]", output.name, i), fmt::format("{}_{}", stem, i), value.sequence()[i]});
  return parts;
}

std::string output_path(const std::string& stem, const RunArguments& run) {
  return path_in(run.output_dir, fmt::format("{}.{}", stem, run.output_format));
}

/// Refuses files that must not be written. A new folder holds nothing to lose, and waits for the results.
void claim_files(const std::vector<std::string>& stems, const Arguments& arguments) {
  if (arguments.run.output_dir.empty() || !path_exists(arguments.run.output_dir)) return;
  create_folder(arguments.run.output_dir);  // Refuses a file.
  for (const std::string& stem : stems) arguments.model.files->add_output(output_path(stem, arguments.run));
}

std::vector<Part> run_model(const Model& model, const Arguments& arguments) {
  const Session& session = model.session();
  const NamedValues inputs = gather_values(model, arguments.inputs, MissingInputs::Refuse);
  std::vector<std::string> stems;
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    if (session.outputs()[i].kind == ValueKind::Tensor) stems.push_back(fmt::format("output_{}", i));
  }
  claim_files(stems, arguments);
  stems.clear();
  std::vector<Part> parts;
  for (size_t i = 0; const AnyValue& value : session.run_values(inputs)) {
    const TensorInfo& output = session.outputs()[i];
    for (Part& part : parts_of(output, i++, value)) {
      if (output.kind != ValueKind::Tensor) stems.push_back(part.stem);
      parts.push_back(std::move(part));
    }
  }
  claim_files(stems, arguments);
  return parts;
}

void save(const OutputSummary& output, const std::string& path) {
  has_extension(path, ".pb") ? save_tensor_proto(path, output.tensor, output.name)
                             : save_npy(path, output.tensor);
}

std::string first_values(const Tensor& tensor) {
  constexpr size_t kShown = 4;
  std::vector<std::string> values;
  for (size_t i = 0; i < std::min(tensor.size(), kShown); ++i) {
    if (is_complex(tensor.type())) {
      values.push_back(
          fmt::format("{:.5g}{:+.5g}i", number_at(tensor, 2 * i), number_at(tensor, (2 * i) + 1)));
    } else if (is_floating(tensor.type())) {
      values.push_back(fmt::format("{:.5g}", number_at(tensor, i)));
    } else {
      values.push_back(text_at(tensor, i));
    }
  }
  if (tensor.size() > kShown) values.emplace_back("...");
  return join(values, ", ");
}

void print_tables(const RunResult& result) {
  Table table({Table::left("Output"), Table::left("Type"), Table::right("Min"), Table::right("Max"),
               Table::right("Mean"), Table::right("Argmax"), Table::right("Not finite"),
               Table::left("Values"), Table::left("File")});
  for (const OutputSummary& output : result.outputs) {
    const auto& statistics = output.statistics;
    const auto cell = [&](double Statistics::* member) {
      return statistics ? fmt::format("{:.5g}", (*statistics).*member) : "";
    };
    table.add_row({output.name, describe(output.tensor), cell(&Statistics::min), cell(&Statistics::max),
                   cell(&Statistics::mean), statistics ? std::to_string(statistics->argmax) : "",
                   output.non_finite > 0 ? std::to_string(output.non_finite) : "",
                   output.file ? "" : first_values(output.tensor), output.file.value_or("")});
  }
  table.print();
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
  const std::vector<Part> parts = run_model(Model(arguments.model_path, arguments.model), arguments);
  const bool writes = !arguments.run.output_dir.empty();
  if (writes) create_folder(arguments.run.output_dir);
  RunResult result;
  for (const Part& part : parts) {
    OutputSummary& summary = result.outputs.emplace_back(summarize(part.name, part.tensor));
    if (writes) save(summary, summary.file.emplace(output_path(part.stem, arguments.run)));
  }

  arguments.format == Format::Json ? print_json(result) : print_tables(result);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
