#include "artifact/source_digests.h"

#include <filesystem>
#include <set>

#include "platform/file_digest.h"
#include "platform/file_version.h"

namespace graphopt::artifact {
namespace {

std::string receipt_for(const InputFile* model, const std::filesystem::path& data_folder,
                        const SourceDigests& expected,
                        absl::FunctionRef<std::string(const InputFile&)> version_of) {
  std::vector<std::string> versions;
  if (model != nullptr) versions.push_back(version_of(*model));
  std::set<std::string_view> seen;
  for (const importer::ExternalData& data : expected.external) {
    if (seen.insert(data.location).second)
      versions.push_back(version_of(InputFile(data_folder / data.location)));
  }
  return std::ranges::count(versions, "") > 0 ? "" : to_string(digest_of(encode(expected, versions)));
}

}  // namespace

std::string check_sources(const ModelFile& model, const SourceDigests& expected,
                          const SessionOptions& options, const std::string& earlier) {
  const InputFile* file = model.file();
  const std::filesystem::path folder = importer::data_folder_of(file != nullptr ? file->path() : "", options);
  if (!earlier.empty() && earlier == receipt_for(file, folder, expected, file_version)) return earlier;

  const std::string receipt = receipt_for(file, folder, expected, synced_file_version);
  const Workers workers(options.threads);
  // A model in memory needs no check, as its digest is part of the entry's key.
  if (file != nullptr && model.digest(workers) != expected.model)
    fail(ErrorCode::FileError, "the model has changed");
  workers.run(expected.external.size(), [&](size_t i) {
    const auto& [location, offset, size, digest] = expected.external[i];
    const InputFile data(folder / location);
    if (offset + size > data.size() || digest_of(data, offset, size) != digest)
      fail(ErrorCode::FileError, "{} has changed", quote(data.path()));
  });
  return receipt == receipt_for(file, folder, expected, file_version) ? receipt : "";
}

}  // namespace graphopt::artifact
