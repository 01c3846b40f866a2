#include "runtime/cache/slot.h"

#include <algorithm>
#include <functional>

#include "support/cache_folder.h"
#include "support/file.h"
#include "support/format.h"

namespace graphopt::runtime::cache {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameLength = 48;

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
      name_(text("{}{:016x}.model", model_prefix_, key.low)) {}

void Slot::mark_used() const { graphopt::mark_used(file()); }

void Slot::make_room() const { make_room_for(file(), {model_prefix_, kMaxEntries}); }

}  // namespace graphopt::runtime::cache
