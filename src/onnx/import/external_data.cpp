#include "onnx/import/external_data.h"

#include <algorithm>
#include <charconv>

#include "base/fail.h"
#include "platform/weight_memory.h"
#include "tensor/sizes.h"

namespace graphopt::importer {
namespace {

namespace fs = std::filesystem;

uint64_t to_byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& digits = entry.value();
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || end != digits.data() + digits.size()) {
    fail(ErrorCode::InvalidModel, "its external {} is {}, which is no number", entry.key(), quote(digits));
  }
  return count;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// A link may lead to where the model's own file really is, or into the blobs of a Hugging Face cache.
bool may_be_read(const fs::path& real, const DataFolder& folder) {
  const fs::path base = fs::canonical(*folder.path / ".");
  const fs::path store = real.parent_path();
  return lies_in(real, base) ||
         (!folder.model.empty() && lies_in(real, fs::canonical(folder.model).parent_path())) ||
         (store.filename() == "blobs" && lies_in(base, store.parent_path() / "snapshots"));
}

fs::path checked_path(const fs::path& location, const DataFolder& folder) {
  const bool is_inside = !location.empty() && location.is_relative() && *location.begin() != "..";
  if (!is_inside || location.native().find('\0') != std::string::npos) {
    fail(ErrorCode::InvalidModel, "its external location {} is not inside the model's folder",
         quote(location.native()));
  }
  const fs::path path = *folder.path / location;
  std::error_code missing;
  if (const fs::path real = fs::canonical(path, missing); !missing && !may_be_read(real, folder)) {
    fail(ErrorCode::InvalidModel,
         "its external location {} is a link to {}, which is not inside the model's folder",
         quote(location.native()), quote(real.native()));
  }
  return path;
}

}  // namespace

Tensor read_external(const onnx::TensorProto& proto, ElementType type, const Shape& shape,
                     const DataFolder& folder) {
  if (!folder.path && folder.embedded.empty())
    fail(ErrorCode::InvalidArgument,
         "its data is in another file, so load the model by its path or set data_folder");
  const size_t needed = storage_bytes(type, element_count(shape));
  fs::path location;
  uint64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = fs::path(entry.value()).lexically_normal();
    if (entry.key() == "offset") offset = to_byte_count(entry);
    if (entry.key() == "length") check_length(to_byte_count(entry), needed, "bytes", type, shape);
  }
  if (!folder.embedded.empty()) {
    const auto found = std::ranges::find_if(folder.embedded, [&](const EmbeddedData& data) {
      return data.offset == offset && data.bytes.size() == needed && data.location == location.native();
    });
    if (found == folder.embedded.end()) fail(ErrorCode::InvalidModel, "its external data is missing");
    return Tensor::view(type, static_cast<const void*>(found->bytes.data()), shape).clone();
  }
  const InputFile file(checked_path(location, folder));
  if (folder.stamps != nullptr) folder.stamps->try_emplace(file.path(), file).first->second.check(file);
  // A pointer can be longer than a small tensor, which would then be read from its text.
  constexpr uint64_t kLongestPointer = 1024;
  if (file.size() < kLongestPointer && file.head(kLfsSignature.size()) == kLfsSignature)
    fail(ErrorCode::InvalidModel, "{} is a Git LFS pointer; fetch the data with `git lfs pull`",
         quote(file.path()));
  if (offset > file.size() || needed > file.size() - offset) {
    fail(ErrorCode::InvalidModel, "it needs {} bytes from offset {} of {}, which has only {}", needed, offset,
         quote(file.path()), file.size());
  }
  const std::shared_ptr<std::byte> bytes = allocate_weight_bytes(needed);
  Tensor tensor = Tensor::view(type, static_cast<void*>(bytes.get()), shape, bytes);
  file.read(offset, tensor.mutable_raw_data(), needed);
  if (folder.log != nullptr)
    folder.log->push_back(
        {location, offset, needed, digest_of({static_cast<const char*>(tensor.raw_data()), needed})});
  return tensor;
}

}  // namespace graphopt::importer
