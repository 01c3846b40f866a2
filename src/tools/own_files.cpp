#include "tools/own_files.h"

#include "support/fail.h"

namespace graphopt::tools {

namespace fs = std::filesystem;

void protect_own_files(const std::string& path, const SessionOptions& options,
                       std::span<const importer::ExternalData> external, const std::string& output_path) {
  const auto protect = [&](const fs::path& own) {
    if (std::error_code missing; fs::equivalent(own, output_path, missing)) {
      fail(ErrorCode::InvalidArgument, "the output {} is one of the model's own files; choose another name",
           quote(output_path));
    }
  };
  protect(path);
  for (const importer::ExternalData& data : external)
    protect(importer::data_folder_of(path, options) / data.location);
}

}  // namespace graphopt::tools
