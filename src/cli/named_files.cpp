#include "named_files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "files.h"

namespace graphopt::cli {
namespace {

/// An output may go into a folder that the load is about to make.
void make_own_folders_for(const std::string& output, const ModelOptions& options) {
  for (const std::string& folder : {options.dump_dir, options.session.cache_dir}) {
    if (!folder.empty() && !path_exists(std::filesystem::absolute(output).parent_path()))
      create_folder(folder);
  }
}

}  // namespace

void add_named_files(const Arguments& arguments) {
  const std::array outputs{arguments.inspect.launches_file, arguments.inspect.graph_file,
                           arguments.inspect.imported_file, arguments.profile.report_file,
                           arguments.profile.trace_file,    arguments.tune.options_file,
                           arguments.optimize.output,       arguments.compile.output};
  const std::array folders{arguments.model.dump_dir, arguments.run.output_dir, arguments.select.output_dir};
  if (std::ranges::all_of(outputs, &std::string::empty) && std::ranges::all_of(folders, &std::string::empty))
    return;

  JobFiles& files = *arguments.model.files;
  files.add_model(arguments.model_path, arguments.model.session);
  // Only the model knows which '=' ends a name.
  for (const std::string& input : arguments.inputs.files) {
    files.add_input(input);
    for (size_t equals = input.find('='); equals != std::string::npos; equals = input.find('=', equals + 1))
      files.add_input(input.substr(equals + 1));
  }
  if (!is_same_file(arguments.model.options_file, arguments.tune.options_file))  // That is an update.
    files.add_input(arguments.model.options_file);
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    make_own_folders_for(output, arguments.model);
    files.add_output(output);
  }
}

}  // namespace graphopt::cli
