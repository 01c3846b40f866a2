#include "runtime/cache/slot.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/format.h"
#include "platform/cache_folder.h"
#include "platform/file.h"

namespace graphopt::runtime::cache {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameLength = 48;
constexpr std::string_view kSupplementExtension = ".forms";

std::string prefix_for(const std::string& model_path) {
  const fs::path path = fs::path(anchored(model_path)).lexically_normal();
  std::string name = path.stem().string().substr(0, kMaxNameLength);
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z');
  };
  std::ranges::replace_if(name, std::not_fn(is_plain), '_');
  return text("{}-{:016x}-", name, digest_of(path.native()).low);
}

}  // namespace

Slot::Slot(const std::string& folder, const std::optional<std::string>& model_path, Digest contents,
           Digest key)
    : folder_(folder),
      model_prefix_(model_path ? prefix_for(*model_path) : text("memory-{:016x}-", contents.low)),
      stem_(text("{}{:016x}", model_prefix_, key.low)) {}

void Slot::mark_used() const { graphopt::mark_used(file()); }

std::string Slot::supplement(Digest identity) const {
  return folder_ / text("{}-{:016x}{}", stem_, identity.low, kSupplementExtension);
}

std::vector<fs::path> Slot::supplements_of(const std::string& prefix) const {
  const size_t length = fs::path(supplement({})).filename().native().size();
  std::vector<fs::path> files = files_in_folder(folder_);
  std::erase_if(files, [&](const fs::path& file) {
    const std::string name = file.filename();
    return name.size() != length || !name.starts_with(prefix) || !name.ends_with(kSupplementExtension);
  });
  return files;
}

std::vector<std::string> Slot::supplements() const {
  std::vector<std::pair<uintmax_t, std::string>> sized;
  for (std::error_code ignored; const fs::path& file : supplements_of(stem_ + '-'))
    sized.emplace_back(fs::file_size(file, ignored), file);
  std::ranges::sort(sized, std::greater());
  std::vector<std::string> paths(sized.size());
  std::ranges::move(std::views::values(sized), paths.begin());
  return paths;
}

void Slot::make_room() const {
  make_room_for(file(), {model_prefix_, kMaxEntries});
  make_room_for(supplement({}), {stem_ + '-', SIZE_MAX});
  for (std::error_code ignored; const fs::path& supplement : supplements_of(model_prefix_)) {
    const std::string owner = supplement.filename().native().substr(0, stem_.size());
    if (owner == stem_ || !fs::exists(folder_ / (owner + ".model"), ignored)) fs::remove(supplement, ignored);
  }
}

}  // namespace graphopt::runtime::cache
