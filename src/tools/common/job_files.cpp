#include <graphopt/output_files.h>
#include <sys/stat.h>

#include "base/fail.h"
#include "onnx/external_files.h"
#include "platform/output_file.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;
using FileId = std::tuple<uint64_t, uint64_t, std::string>;
using Descriptions = std::map<FileId, std::string>;

/// Nothing for a device or a pipe, which has no contents to lose.
std::optional<FileId> identity_of(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) == 0)
    return S_ISREG(status.st_mode) ? std::optional(FileId(status.st_dev, status.st_ino, "")) : std::nullopt;
  if (::stat(folder_of(file).c_str(), &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino, file.filename());
}

[[noreturn]] void refuse(const std::string& output, const std::string& other) {
  fail(ErrorCode::InvalidArgument, "the output {} is {}; choose another name", quote(output), other);
}

/// One that is missing is left for its reader to report.
void add_file(const fs::path& path, std::string description, Descriptions& inputs,
              const Descriptions& outputs) {
  const std::optional<FileId> identity = identity_of(path);
  if (std::error_code missing; !identity || !fs::exists(path, missing)) return;
  if (const auto output = outputs.find(*identity); output != outputs.end())
    refuse(output->second, description);
  inputs.emplace(*identity, std::move(description));
}

}  // namespace

void JobFiles::add_input(const std::string& path) {
  guarded([&] { add_file(path, text("the input {}", quote(path)), inputs_, outputs_); });
}

void JobFiles::add_model(const std::string& path, const SessionOptions& options) {
  guarded([&] {
    const std::string description = "one of the model's own files";
    add_file(path, description, inputs_, outputs_);
    if (std::error_code missing; !fs::is_regular_file(path, missing)) return;
    for (const fs::path& data : importer::external_files(InputFile(path), options))
      add_file(data, description, inputs_, outputs_);
  });
}

void JobFiles::add_output(const std::string& path) {
  guarded([&] {
    if (const std::optional<FileId> identity = identity_of(path); identity && inputs_.contains(*identity))
      refuse(path, inputs_.at(*identity));
    const Destination destination(path);
    const std::optional<FileId> identity = identity_of(destination.file);
    if (!identity) return;
    // Outputs to one descriptor follow one another.
    const auto [other, is_new] = outputs_.emplace(*identity, path);
    if (!is_new &&
        !(destination.descriptor && destination.descriptor == Destination(other->second).descriptor))
      refuse(path, text("the same file as the output {}", quote(other->second)));
  });
}

}  // namespace graphopt
