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

/// One for each output; none without a folder. A new folder holds nothing to lose, and waits for the results.
std::vector<std::string> output_paths(size_t count, const Arguments& arguments) {
  const auto& [folder, format] = arguments.run;
  std::vector<std::string> paths;
  if (folder.empty()) return paths;
  for (size_t i = 0; i < count; ++i) paths.push_back(path_in(folder, fmt::format("output_{}.{}", i, format)));
  if (!path_exists(folder)) return paths;
  create_folder(folder);  // Refuses a file.
  for (const std::string& path : paths) arguments.model.files->add_output(path);
  return paths;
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
  const Model model(arguments.model_path, arguments.model);
  const Session& session = model.session();
  const NamedTensors inputs = gather_inputs(model, arguments.inputs, MissingInputs::Refuse);
  const std::vector<std::string> paths = output_paths(session.outputs().size(), arguments);
  const std::vector<Tensor> outputs = session.run(inputs);

  if (!paths.empty()) create_folder(arguments.run.output_dir);
  RunResult result;
  for (size_t i = 0; i < outputs.size(); ++i) {
    OutputSummary& summary = result.outputs.emplace_back(summarize(session.outputs()[i].name, outputs[i]));
    if (!paths.empty()) save(summary, summary.file.emplace(paths[i]));
  }

  arguments.format == Format::Json ? print_json(result) : print_tables(result);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
