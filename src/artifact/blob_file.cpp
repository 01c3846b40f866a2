#include "artifact/blob_file.h"

#include <algorithm>
#include <array>

#include "artifact/serialize.h"
#include "platform/file_digest.h"
#include "platform/mapped_file.h"
#include "platform/memory.h"
#include "platform/weight_memory.h"
#include "tensor/sizes.h"

// A file is a header, a table and the blobs, each padded with zeros to a multiple of kAlignment. Compiled
// files outlive releases, so this layout is fixed.

namespace graphopt::artifact {
namespace {

constexpr std::string_view kMagicOfAnyFormat = "graphopt compiled model, format ";
constexpr std::string_view kMagic = "graphopt compiled model, format 1      \n";

struct Header {
  std::array<char, kMagic.size()> magic;
  size_t table_size;
  Digest table_digest;
};

static_assert(sizeof(Header) % kAlignment == 0);

struct Table {
  std::vector<std::pair<size_t, Digest>> blobs;
  std::string_view index;

  static constexpr auto members() { return std::tuple(&Table::blobs, &Table::index); }
};

size_t padded(size_t size) { return round_up(size, kAlignment); }

std::string_view padding_after(std::string_view bytes) {
  static constexpr std::array<char, kAlignment> kZeros{};
  return {kZeros.data(), padded(bytes.size()) - bytes.size()};
}

Digest padded_digest(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  hasher.add(padding_after(bytes));
  return hasher.digest();
}

void discard_block(std::string_view /*block*/) {}

}  // namespace

BlobRange BlobWriter::add(std::string_view bytes, std::shared_ptr<const void> owner) {
  constexpr size_t kBlobBytes = size_t{1} << 20;  // No padding comes between blobs of this size.
  const BlobRange array{blobs_.size(), std::max<size_t>(divide_up(bytes.size(), kBlobBytes), 1)};
  for (size_t i = 0; i < array.count; ++i) add_whole(bytes.substr(i * kBlobBytes, kBlobBytes));
  owners_.push_back(std::move(owner));
  return array;
}

std::vector<std::string_view> BlobWriter::finish(std::string_view index, Workers workers) {
  Table table{.index = index};
  table.blobs.resize(blobs_.size());
  workers.run(blobs_.size(),
              [&](size_t i) { table.blobs[i] = {blobs_[i].size(), padded_digest(blobs_[i])}; });
  const std::string encoded = encode(table);
  identity_ = padded_digest(encoded);
  Header header{{}, padded(encoded.size()), identity_};
  kMagic.copy(header.magic.data(), header.magic.size());

  head_.assign(reinterpret_cast<const char*>(&header), sizeof(header)).append(encoded);
  std::vector<std::string_view> parts{head_, padding_after(head_)};
  for (const std::string_view blob : blobs_) parts.insert(parts.end(), {blob, padding_after(blob)});
  return parts;
}

bool BlobReader::recognizes(const InputFile& file) {
  return file.head(kMagicOfAnyFormat.size()) == kMagicOfAnyFormat;
}

BlobReader::BlobReader(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {
  if (const std::string magic = file_->head(kMagic.size());
      magic.size() == kMagic.size() && magic != kMagic) {
    refuse(text("is damaged, or from a later release: it begins with {}, and this one reads format 1",
                quote(magic)));
  }
  uint64_t end = 0;
  const auto take = [&](uint64_t count) {
    if (count > file_->size() - end) refuse("is cut short");
    return std::exchange(end, end + count);
  };
  Header header{};
  file_->read(take(sizeof(header)), &header, sizeof(header));
  const uint64_t start = take(header.table_size);
  table_.resize(header.table_size);
  file_->read(start, table_.data(), table_.size());
  identity_ = digest_of(table_);
  if (identity_ != header.table_digest || end != padded(end)) refuse("is damaged");

  const auto table = decode<Table>(table_);
  index_ = table.index;
  for (const auto& [size, digest] : table.blobs) {
    blobs_.push_back({take(size), size, digest});
    take(padded(size) - size);
  }
  if (end != file_->size()) refuse("is damaged");
}

void BlobReader::refuse(std::string_view fault) const {
  fail(ErrorCode::FileError, "{} {}", quote(file_->path()), fault);
}

size_t BlobReader::size_of(BlobRange array) const {
  if (array.first >= blobs_.size() || array.count == 0 || array.count > blobs_.size() - array.first)
    refuse("is damaged");
  const Blob& last = blobs_[array.first + array.count - 1];
  return last.offset + last.size - blobs_[array.first].offset;
}

// A task is a long stretch of the file. If threads took neighbouring blobs, they would fault the same huge
// page in at the same time, and each would clear a copy of it.
void BlobReader::for_each_blob(size_t end, Workers workers, absl::FunctionRef<void(size_t)> visit) const {
  if (end == 0) return;
  const std::span<const Blob> blobs(blobs_.data(), end);
  const size_t bytes = size_of({0, end});
  const size_t tasks = std::min<size_t>(2 * workers.threads(), bytes / kHugePage + 1);
  const auto first_blob_of = [&](size_t task) -> size_t {
    const uint64_t offset = blobs[0].offset + bytes / tasks * task;
    return task == tasks ? end : std::ranges::lower_bound(blobs, offset, {}, &Blob::offset) - blobs.begin();
  };
  workers.run(tasks, [&](size_t number) {
    const size_t task = tasks - 1 - number;  // The largest blob, the ONNX file, is last and must start first.
    for (size_t blob = first_blob_of(task), next = first_blob_of(task + 1); blob < next; ++blob) visit(blob);
  });
}

void BlobReader::stream(size_t blob, absl::FunctionRef<void(std::string_view)> take) const {
  const auto& [offset, size, digest] = blobs_.at(blob);
  size_t left = size;
  const auto take_unpadded = [&](std::string_view block) {
    block = block.substr(0, left);
    left -= block.size();
    take(block);
  };
  if (digest_of(*file_, offset, padded(size), take_unpadded) != digest) refuse("is damaged");
}

void BlobReader::check(size_t end, Workers workers) const {
  for_each_blob(end, workers, [&](size_t blob) { stream(blob, discard_block); });
}

// `memory` has room for the padding.
void BlobReader::read_into(size_t blob, std::byte* memory) const {
  constexpr size_t kStepBytes = 256 << 10;  // Each step is hashed while it is in the second-level cache.
  const auto& [offset, size, digest] = blobs_[blob];
  Hasher hasher;
  for (size_t done = 0; done < padded(size); done += kStepBytes) {
    const size_t count = std::min(kStepBytes, padded(size) - done);
    file_->read(offset + done, memory + done, count);
    hasher.add({reinterpret_cast<const char*>(memory + done), count});
  }
  if (hasher.digest() != digest) refuse("is damaged");
}

BlobReader::Bytes BlobReader::read(BlobRange array) const {
  const std::shared_ptr<std::byte> memory = allocate_weight_bytes(padded(size_of(array)));
  for (size_t blob = array.first; blob < array.first + array.count; ++blob)
    read_into(blob, memory.get() + (blobs_[blob].offset - blobs_[array.first].offset));
  return memory;
}

std::vector<BlobReader::Bytes> BlobReader::load(std::span<const BlobRange> wanted, Access access,
                                                Workers workers) const {
  const auto mapping = access == Access::Map ? std::make_shared<const MappedFile>(*file_) : nullptr;
  std::vector<Bytes> arrays;
  std::vector<const std::byte*> addresses(blobs_.size());  // Null for a blob that is only checked.
  for (const BlobRange array : wanted) {
    const size_t size = padded(size_of(array));
    const uint64_t start = blobs_[array.first].offset;
    if (mapping) {
      const std::string_view mapped = mapping->bytes().substr(start, size);
      arrays.emplace_back(reinterpret_cast<const std::byte*>(mapped.data()),
                          [=](const std::byte*) { mapping->evict(mapped); });
    } else {
      arrays.emplace_back(allocate_weight_bytes(size));  // Only this thread has a ScopedWeightPages.
    }
    for (size_t blob = array.first; blob < array.first + array.count; ++blob) {
      if (addresses[blob] != nullptr) refuse("is damaged");
      addresses[blob] = arrays.back().get() + (blobs_[blob].offset - start);
    }
  }
  for_each_blob(blobs_.size(), workers, [&](size_t blob) {
    if (addresses[blob] == nullptr) return stream(blob, discard_block);
    if (!mapping) return read_into(blob, const_cast<std::byte*>(addresses[blob]));
    const auto& [offset, size, digest] = blobs_[blob];
    if (digest_of(mapping->bytes().substr(offset, padded(size))) != digest) refuse("is damaged");
  });
  return arrays;
}

}  // namespace graphopt::artifact
