#include "artifact/blob_file.h"

#include "common/expectations.h"

namespace graphopt::artifact {
namespace {

class BlobFile : public TestWithFolder {
 protected:
  BlobFile() {
    BlobWriter writer;
    for (const size_t size : {0, 1, 64, (5 << 20) + 3, 1 << 20, 0}) {
      auto bytes = std::make_shared<std::string>();
      while (bytes->size() < size) *bytes += std::to_string(bytes->size() + size);
      bytes->resize(size);
      arrays_.push_back(*bytes);
      ranges_.push_back(writer.add(*bytes, bytes));
    }
    write_file(path("file"), writer.finish("the index", Workers(3)));
  }

  BlobReader open() const { return BlobReader(std::make_shared<InputFile>(path("file"))); }

  static constexpr std::array kAccesses{BlobReader::Access::Read, BlobReader::Access::Map};

  std::vector<std::string> arrays_;
  std::vector<BlobRange> ranges_;
};

TEST_F(BlobFile, GivesArraysOfAnySizeBackWhole) {
  const BlobReader file = open();
  EXPECT_EQ(file.index(), "the index");
  const auto holds = [&](const BlobReader::Bytes& bytes, size_t i) {
    return std::string_view(reinterpret_cast<const char*>(bytes.get()), file.size_of(ranges_[i])) ==
           arrays_[i];
  };
  for (const BlobReader::Access access : kAccesses) {
    const std::vector<BlobReader::Bytes> loaded = file.load(ranges_, access, Workers(3));
    for (size_t i = 0; i < arrays_.size(); ++i)
      EXPECT_TRUE(holds(loaded[i], i) && holds(file.read(ranges_[i]), i)) << "array " << i;
  }
}

TEST_F(BlobFile, NoticesDamageInEveryBlobWhetherOrNotItIsWanted) {
  const std::string whole = read_file(path("file"));
  const auto is_damaged = fails_with(ErrorCode::FileError, "is damaged");
  for (size_t from_end = 1; from_end < (6 << 20); from_end += 1 << 20) {
    std::string damaged = whole;
    damaged[whole.size() - from_end] ^= 1;
    write_file(path("file"), {damaged});
    for (const BlobReader::Access access : kAccesses)
      EXPECT_THAT([&] { open().load(ranges_, access, Workers(3)); }, is_damaged);
    EXPECT_THAT([&] { open().load({}, BlobReader::Access::Read, Workers(3)); }, is_damaged);
  }
}

TEST_F(BlobFile, RefusesArraysThatOverlapOrLieOutside) {
  for (const BlobRange second : {ranges_[3], BlobRange{1, SIZE_MAX}, BlobRange{99, 1}, BlobRange{1, 0}}) {
    EXPECT_THAT([&] { open().load(std::array{ranges_[3], second}, BlobReader::Access::Read, Workers()); },
                fails_with(ErrorCode::FileError, "is damaged"));
  }
}

}  // namespace
}  // namespace graphopt::artifact
