#include "runtime/cache/blob_file.h"

#include <array>
#include <cstring>

#include "runtime/cache/archive.h"
#include "support/memory.h"
#include "support/sizes.h"

// A file is a header, a table and the blobs, each padded with zeros to a multiple of kAlignment. Compiled
// files outlive releases, so this layout is fixed.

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

void BlobFile::write(const std::string& path, std::string_view magic, std::string_view index,
                     std::span<const std::string_view> blobs, Workers workers) {
  std::vector<Listing> listings(blobs.size());
  workers.run(blobs.size(), [&](size_t i) { listings[i] = {blobs[i].size(), padded_digest(blobs[i])}; });
  const std::string table = encode(Table{listings, index});
  Header header{{}, round_up(table.size(), kAlignment), padded_digest(table)};
  magic.copy(header.magic.data(), header.magic.size());

  std::vector<std::string_view> parts{
      {reinterpret_cast<const char*>(&header), sizeof(header)}, table, padding_after(table)};
  for (const std::string_view blob : blobs) parts.insert(parts.end(), {blob, padding_after(blob)});
  write_file(path, parts);
}

BlobFile::BlobFile(const InputFile& file, std::string_view magic) : path_(file.path()), file_(file) {
  std::string_view rest = file_.bytes();
  const auto take = [&](size_t count) {
    if (count > rest.size()) refuse("is cut short");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  Header header{};
  std::memcpy(&header, take(sizeof(header)).data(), sizeof(header));
  if (!file_.bytes().starts_with(magic)) refuse("is damaged");
  const std::string_view stored = take(header.table_size);
  if (digest_of(stored) != header.table_digest) refuse("is damaged");

  const auto table = decode<Table>(stored);
  index_ = table.index;
  for (const auto& [size, digest] : table.blobs)
    blobs_.push_back({take(round_up(size, kAlignment)).substr(0, size), digest});
  if (!rest.empty()) refuse("is damaged");
}

void BlobFile::refuse(std::string_view fault) const {
  fail(ErrorCode::FileError, "{} {}", quote(path_), fault);
}

void BlobFile::check_blobs(Workers workers, FunctionRef<bool(size_t)> is_wanted_soon) const {
  // From the back, where a compiled file's largest lies.
  workers.run(blobs_.size(), [&](size_t task) {
    const size_t i = blobs_.size() - 1 - task;
    const std::string_view bytes = blobs_[i].bytes;
    const std::string_view padded(bytes.begin(), bytes.begin() + round_up(bytes.size(), kAlignment));
    if (digest_of(padded) != blobs_[i].digest) refuse("is damaged");
    if (!is_wanted_soon(i)) file_.evict(padded);
  });
}

std::shared_ptr<const std::byte> BlobFile::share(size_t blob) const {
  const std::string_view bytes = blobs_.at(blob).bytes;
  return {reinterpret_cast<const std::byte*>(bytes.data()),
          [self = shared_from_this(), bytes](const std::byte*) { self->file_.evict(bytes); }};
}

}  // namespace graphopt::runtime::cache
