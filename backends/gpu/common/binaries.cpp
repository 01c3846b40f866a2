#include "gpu/common/binaries.h"

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/hash.h"
#include "platform/cache_folder.h"
#include "platform/file.h"
#include "platform/log.h"

// A file holds the digest of a binary, and then the binary: drivers do not survive a damaged one.

namespace graphopt::gpu {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostBinaries = 256;
constexpr size_t kDigestLength = 32;

std::unique_ptr<Module> load(const Driver& driver, const fs::path& path) {
  std::string contents;
  try {
    contents = read_file(path);
  } catch (const Error&) {
    return nullptr;
  }
  const std::string_view binary = std::string_view(contents).substr(std::min(kDigestLength, contents.size()));
  if (binary.empty() || !contents.starts_with(to_string(digest_of(binary)))) return nullptr;
  mark_used(path);
  return driver.load(binary);
}

}  // namespace

BuiltModule build_module(const Driver& driver, const std::string& source, const std::string& cache_dir) {
  if (cache_dir.empty()) return {driver.compile(source), "compiled"};
  const fs::path path =
      fs::path(cache_dir) / "kernels" / text("{}.bin", digest_of(driver.info().environment + '\n' + source));
  if (auto stored = load(driver, path)) return {std::move(stored), "cache"};

  BuiltModule built{driver.compile(source), "compiled"};
  try {
    const std::string binary = built.module->binary();
    make_room_for(path, {.most = kMostBinaries});
    write_file(path, {to_string(digest_of(binary)), binary});
  } catch (const Error& error) {
    built.origin += text(", not stored: {}", error.what());
    log_message(LogLevel::Warning, [&] { return "the GPU's kernels are " + built.origin; });
  }
  return built;
}

}  // namespace graphopt::gpu
