#include <graphopt/tensor_files.h>

#include <numeric>

#include "common/expectations.h"
#include "platform/file.h"

// tests/cli exchanges files with NumPy itself. These are spelled out byte by byte.

namespace graphopt {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string dictionary(const std::string& descriptor, const std::string& shape,
                       const std::string& fortran = "False") {
  return "{'descr': '" + descriptor + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

std::string npy_bytes(const std::string& header, const std::string& data = "", char version = 1) {
  std::string length = {static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  if (version > 1) length += "\0\0"s;
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.raw_data()), tensor.byte_size()};
}

class Npy : public TestWithFolder {
 protected:
  Tensor load(const std::string& bytes) const {
    write_file(path("array.npy"), {bytes});
    return load_npy(path("array.npy"));
  }

  auto loading(const std::string& bytes) const {
    return [this, bytes] { load(bytes); };
  }
};

TEST_F(Npy, WritesWhatNumPyWrites) {
  save_npy(path("a.npy"), Tensor::copy_of(std::vector<int16_t>{1, 2, -1}, {3}));
  std::string header = dictionary("<i2", "(3,)");
  header.resize(117, ' ');
  EXPECT_EQ(read_file(path("a.npy")), npy_bytes(header + "\n", "\1\0\2\0\xFF\xFF"s));
}

TEST_F(Npy, EveryTypeAndRankSurvivesARoundTrip) {
  using enum ElementType;
  for (const ElementType type : {Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32,
                                 Float64, Complex64, Complex128}) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{5}, Shape{2, 0, 3}, Shape{2, 3}, Shape(64, 1)}) {
      Tensor tensor(type, shape);
      auto* const bytes = static_cast<uint8_t*>(tensor.mutable_raw_data());
      std::iota(bytes, bytes + tensor.byte_size(), uint8_t{1});
      save_npy(path("a.npy"), tensor);
      const Tensor loaded = load_npy(path("a.npy"));
      EXPECT_EQ(loaded.type(), type);
      EXPECT_EQ(loaded.shape(), shape);
      EXPECT_EQ(bytes_of(loaded), bytes_of(tensor));
    }
  }
}

TEST_F(Npy, ReadsEveryFormatVersion) {
  for (const char version : {1, 2, 3}) {
    const std::string header = dictionary("|u1", "(2,)") + std::string(300, ' ');
    EXPECT_THAT(elements_of<uint8_t>(load(npy_bytes(header, "\7\5", version))), ElementsAre(7, 5));
  }
}

TEST_F(Npy, ReadsHeadersOfOtherWriters) {
  const Tensor tensor = load(npy_bytes(R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})", "\7\5"));
  EXPECT_THAT(tensor.shape(), ElementsAre(1, 2));
}

TEST_F(Npy, SwapsBigEndianNumbersAndEachPartOfAComplexOne) {
  EXPECT_THAT(elements_of<int16_t>(load(npy_bytes(dictionary(">i2", "(2,)"), "\1\2\0\3"s))),
              ElementsAre(0x102, 3));
  EXPECT_EQ(bytes_of(load(npy_bytes(dictionary(">c8", "()"), "abcdefgh"))), "dcbahgfe");
}

TEST_F(Npy, ReordersFortranArrays) {
  EXPECT_EQ(bytes_of(load(npy_bytes(dictionary("|u1", "(2, 3, 2)", "True"), "agciekbhdjfl"))),
            "abcdefghijkl");
  EXPECT_EQ(bytes_of(load(npy_bytes(dictionary("|u1", "()", "True"), "a"))), "a");
  EXPECT_EQ(load(npy_bytes(dictionary("<f4", "(3, 0)", "True"))).size(), 0);
}

TEST_F(Npy, TakesAnyNonzeroByteForTrue) {
  EXPECT_EQ(bytes_of(load(npy_bytes(dictionary("|b1", "(3,)"), "\0\1\xFF"s))), "\0\1\1"s);
}

TEST_F(Npy, RefusesEveryTruncation) {
  const std::string whole = npy_bytes(dictionary("<f4", "(2,)"), "12345678", 2);
  EXPECT_THAT(loading(""), fails_with(ErrorCode::InvalidInput, "array.npy\": the file is empty"));
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(loading(whole.substr(0, size)), fails_with(ErrorCode::InvalidInput, "truncated")) << size;
  }
}

TEST_F(Npy, NamesWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,2,3\n4,5,6\n", "not a .npy file"},
      {"PK\3\4 and so on", ".npz"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "too long"},
      {npy_bytes("{'descr': '<f4'}"), "lacks"},
      {npy_bytes("{'descr': '<f4"), "closing quote"},
      {npy_bytes("{'colour': 1}"), "unknown key \"colour\""},
      {npy_bytes(dictionary("<f4", "(2,)", "Maybe")), "True or False"},
      {npy_bytes(dictionary("<f4", "(2.5,)")), "header is damaged"},
      {npy_bytes(dictionary("<f4", "(-1,)")), "negative"},
      {npy_bytes(dictionary("<f4", "(99999999999999999999,)")), "too large"},
      {npy_bytes(dictionary("<f4", "(4294967296, 4294967296)")), "too large"},
      {npy_bytes(dictionary("<f4", "(1000000, 1000000)")), "needs 4000000000000 bytes"},
  };
  for (const auto& [bytes, cause] : cases)
    EXPECT_THAT(loading(bytes), fails_with(ErrorCode::InvalidInput, cause));
}

TEST_F(Npy, NamesWhatItDoesNotSupport) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {npy_bytes(dictionary("|O", "(1,)")), "Python objects"},
      {npy_bytes(dictionary("<U3", "(1,)")), "strings"},
      {npy_bytes(dictionary("<M8[s]", "(1,)")), "\"<M8[s]\""},
      {npy_bytes("{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (1,)}"), "structured"},
      {npy_bytes(dictionary("<f4", "()"), "1234", 4), "version 4"},
  };
  for (const auto& [bytes, cause] : cases)
    EXPECT_THAT(loading(bytes), fails_with(ErrorCode::Unsupported, cause));
}

TEST_F(Npy, WritesNoFileThatNumPyCannotRead) {
  const auto saving = [&](const Tensor& tensor) {
    return [this, tensor] { save_npy(path("a.npy"), tensor); };
  };
  EXPECT_THAT(saving(Tensor(ElementType::BFloat16, {1})), fails_with(ErrorCode::Unsupported, "bfloat16"));
  EXPECT_THAT(saving(Tensor(ElementType::String, {1})), fails_with(ErrorCode::Unsupported, ".pb"));
  EXPECT_THAT(saving(Tensor(ElementType::Int8, Shape(65, 1))),
              fails_with(ErrorCode::Unsupported, "dimensions"));
  EXPECT_THAT(saving(Tensor()), fails_with(ErrorCode::InvalidArgument, "empty handle"));
  EXPECT_TRUE(std::filesystem::is_empty(folder()));
}

}  // namespace
}  // namespace graphopt
