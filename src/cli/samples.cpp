#include "samples.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "text.h"

namespace graphopt::cli {

Calibration find_samples(const std::string& folder, const Model& model, const Arguments& arguments) {
  Calibration samples = calibration_from_folder(folder, arguments.inputs.image, model.inputs());
  for (const std::string& file : samples.files) arguments.model.files->add_input(file);

  constexpr size_t kMostNamed = 10;
  const std::vector<SkippedFile>& skipped = samples.skipped;
  if (skipped.empty()) return samples;
  print_error(fmt::format("warning: {:?} gives {}; {} passed over", folder,
                          counted(samples.names.size(), "sample"), counted(skipped.size(), "file")));
  for (size_t i = 0; i < std::min(skipped.size(), kMostNamed); ++i)
    fmt::println(stderr, "  {}: {}", printable(skipped[i].path), printable(skipped[i].reason));
  if (skipped.size() > kMostNamed) fmt::println(stderr, "  and {} more", skipped.size() - kMostNamed);
  return samples;
}

Table skipped_table(const std::vector<SkippedFile>& skipped) {
  std::map<std::string, std::vector<std::string>> paths_by_reason;
  for (const auto& [path, reason] : skipped) paths_by_reason[reason].push_back(path);
  Table table({Table::right("Passed over"), Table::left("First"), Table::left("Because")});
  for (const auto& [reason, paths] : paths_by_reason)
    table.add_row({std::to_string(paths.size()), paths.front(), reason});
  return table;
}

}  // namespace graphopt::cli
