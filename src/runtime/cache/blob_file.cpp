#include "runtime/cache/blob_file.h"

#include <algorithm>
#include <array>

#include "base/sizes.h"
#include "platform/memory.h"
#include "platform/weight_memory.h"
#include "runtime/cache/archive.h"

// A file is a header, a table and the blobs, each padded with zeros to a multiple of kAlignment. Compiled
// files outlive releases, so this layout is fixed.
#include "platform/file_digest.h"

namespace graphopt::runtime::cache {
namespace {

struct Header {
  std::array<char, BlobFile::kMagicBytes> magic;
  size_t table_size;
  Digest table_digest;
};

static_assert(sizeof(Header) % kAlignment == 0);

struct Listing {
  size_t size;
  Digest digest;

  static constexpr auto members() { return std::tuple(&Listing::size, &Listing::digest); }
};

struct Table {
  std::vector<Listing> blobs;
  std::string_view index;

  static constexpr auto members() { return std::tuple(&Table::blobs, &Table::index); }
};

std::string_view padding_after(std::string_view bytes) {
  static constexpr std::array<char, kAlignment> kZeros{};
  return {kZeros.data(), round_up(bytes.size(), kAlignment) - bytes.size()};
}

Digest padded_digest(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  hasher.add(padding_after(bytes));
  return hasher.digest();
}

}  // namespace

BlobFile::Contents::Contents(std::string_view magic, std::string_view index,
                             std::span<const std::string_view> blobs, Workers workers) {
  std::vector<Listing> listings(blobs.size());
  workers.run(blobs.size(), [&](size_t i) { listings[i] = {blobs[i].size(), padded_digest(blobs[i])}; });
  const std::string table = encode(Table{listings, index});
  identity_ = padded_digest(table);
  Header header{{}, round_up(table.size(), kAlignment), identity_};
  magic.copy(header.magic.data(), header.magic.size());

  head_.assign(reinterpret_cast<const char*>(&header), sizeof(header)).append(table);
  parts_ = {head_, padding_after(table)};
  for (const std::string_view blob : blobs) parts_.insert(parts_.end(), {blob, padding_after(blob)});
}

Digest BlobFile::identity_of(const InputFile& file) {
  Header header{};
  file.read(0, &header, sizeof(header));
  return header.table_digest;
}

BlobFile::BlobFile(std::shared_ptr<const InputFile> file, std::string_view magic) : file_(std::move(file)) {
  uint64_t end = 0;
  const auto take = [&](uint64_t count) {
    if (count > file_->size() - end) refuse("is cut short");
    return std::exchange(end, end + count);
  };
  Header header{};
  file_->read(take(sizeof(header)), &header, sizeof(header));
  if (std::string_view(header.magic.data(), header.magic.size()) != magic) refuse("is damaged");
  const uint64_t start = take(header.table_size);
  table_.resize(header.table_size);
  file_->read(start, table_.data(), table_.size());
  identity_ = digest_of(table_);
  if (identity_ != header.table_digest) refuse("is damaged");

  const auto table = decode<Table>(table_);
  index_ = table.index;
  for (const auto& [size, digest] : table.blobs) {
    blobs_.push_back({take(size), size, digest});
    take(round_up(size, kAlignment) - size);
  }
  if (end != file_->size()) refuse("is damaged");
}

void BlobFile::refuse(std::string_view fault) const {
  fail(ErrorCode::FileError, "{} {}", quote(file_->path()), fault);
}

void BlobFile::stream(size_t blob, absl::FunctionRef<void(std::string_view)> take) const {
  const auto& [offset, size, digest] = blobs_.at(blob);
  size_t left = size;
  const auto take_unpadded = [&](std::string_view block) {
    block = block.substr(0, left);
    left -= block.size();
    take(block);
  };
  if (digest_of(*file_, offset, round_up(size, kAlignment), take_unpadded) != digest) refuse("is damaged");
}

/// `memory` has room for the padding.
void BlobFile::read_into(size_t blob, std::byte* memory) const {
  constexpr size_t kBlockBytes = 256 << 10;  // It is hashed from the second-level cache.
  const auto& [offset, size, digest] = blobs_[blob];
  const size_t padded = round_up(size, kAlignment);
  Hasher hasher;
  for (size_t done = 0; done < padded; done += kBlockBytes) {
    const size_t count = std::min(kBlockBytes, padded - done);
    file_->read(offset + done, memory + done, count);
    hasher.add({reinterpret_cast<const char*>(memory + done), count});
  }
  if (hasher.digest() != digest) refuse("is damaged");
}

BlobFile::Bytes BlobFile::read(size_t blob) const {
  std::shared_ptr<std::byte> memory = allocate_weight_bytes(round_up(size_of(blob), kAlignment));
  read_into(blob, memory.get());
  return memory;
}

BlobFile::Bytes BlobFile::share(size_t blob, const std::shared_ptr<const MappedFile>& mapping) const {
  const auto& [offset, size, digest] = blobs_[blob];
  const std::string_view padded = mapping->bytes().substr(offset, round_up(size, kAlignment));
  if (digest_of(padded) != digest) refuse("is damaged");
  return {reinterpret_cast<const std::byte*>(padded.data()),
          [=](const std::byte*) { mapping->evict(padded); }};
}

std::vector<BlobFile::Bytes> BlobFile::load(size_t count, absl::FunctionRef<bool(size_t)> is_wanted,
                                            Access access, Workers workers) const {
  const auto mapping = access == Access::Map ? std::make_shared<const MappedFile>(*file_) : nullptr;
  // This thread has the pages for weights.
  std::vector<std::shared_ptr<std::byte>> memory(count);
  for (size_t i = 0; i < count && !mapping; ++i) {
    if (is_wanted(i)) memory[i] = allocate_weight_bytes(round_up(size_of(i), kAlignment));
  }
  std::vector<Bytes> loaded(memory.begin(), memory.end());
  // From the back, where a compiled file's largest lies.
  workers.run(count, [&](size_t task) {
    const size_t i = count - 1 - task;
    if (memory[i]) {
      read_into(i, memory[i].get());
    } else if (is_wanted(i)) {
      loaded[i] = share(i, mapping);
    } else {
      stream(i, [](std::string_view /*block*/) {});
    }
  });
  return loaded;
}

}  // namespace graphopt::runtime::cache
