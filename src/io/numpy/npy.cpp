#include "io/numpy/npy.h"

#include <graphopt/tensor_files.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "base/fail.h"
#include "io/numpy/npy_header.h"
#include "platform/file.h"
#include "platform/output_file.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// A .npy file is the magic string, two version bytes, the header's length in little-endian order (two bytes
// in version 1, four in versions 2 and 3), the header, and the elements.

namespace graphopt {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;
constexpr size_t kDataAlignment = 64;

// Far above any header of a plain array, and above those of structured arrays, which get their own message.
constexpr size_t kMaxHeaderBytes = size_t{1} << 20;

struct Extent {
  size_t offset = 0;
  size_t size = 0;
};

Extent find_header(std::string_view head) {
  if (head.empty()) fail(ErrorCode::InvalidInput, "the file is empty");
  if (head.starts_with("PK")) {
    fail(ErrorCode::InvalidInput,
         "it is a zip archive; one of arrays is named .npz, and load_npz() reads it");
  }
  if (!kMagic.starts_with(head.substr(0, kMagic.size())))
    fail(ErrorCode::InvalidInput, "it is not a .npy file");

  const auto byte_at = [&](size_t offset) -> size_t {
    if (offset >= head.size()) fail(ErrorCode::InvalidInput, "it is truncated before its header");
    return static_cast<uint8_t>(head[offset]);
  };
  const size_t version = byte_at(kMagic.size());
  if (version < 1 || version > 3)
    fail(ErrorCode::Unsupported, "its format version {} is not 1, 2 or 3", version);

  const size_t length_bytes = version == 1 ? 2 : 4;
  Extent header{.offset = kLengthOffset + length_bytes};
  for (size_t i = 0; i < length_bytes; ++i) header.size |= byte_at(kLengthOffset + i) << (8 * i);
  if (header.size > kMaxHeaderBytes)
    fail(ErrorCode::InvalidInput, "its header of {} bytes is too long", header.size);
  return header;
}

size_t data_bytes(const NpyHeader& header) {
  try {
    return storage_bytes(header.type, element_count(header.shape));
  } catch (const Error& error) {
    throw Error(ErrorCode::InvalidInput, error.what());  // The fault is the file's, not the caller's.
  }
}

std::span<uint8_t> bytes_of(Tensor& tensor) {
  return {static_cast<uint8_t*>(tensor.mutable_raw_data()), tensor.byte_size()};
}

void swap_bytes(Tensor& tensor) {
  const bool is_complex = tensor.type() == ElementType::Complex64 || tensor.type() == ElementType::Complex128;
  const size_t width = bit_width(tensor.type()) / (is_complex ? 16 : 8);
  const std::span<uint8_t> bytes = bytes_of(tensor);
  for (size_t offset = 0; offset < bytes.size(); offset += width)
    std::ranges::reverse(bytes.subspan(offset, width));
}

/// Reorders elements that are stored with the first index varying fastest.
Tensor to_row_major(const Tensor& column_major) {
  const Shape& shape = column_major.shape();
  const size_t width = bit_width(column_major.type()) / 8;
  std::vector<size_t> strides(shape.size(), width);
  for (size_t axis = 1; axis < shape.size(); ++axis) strides[axis] = strides[axis - 1] * shape[axis - 1];

  Tensor result = Tensor::uninitialized(column_major.type(), shape);
  const std::span<uint8_t> target = bytes_of(result);
  const auto* source = static_cast<const uint8_t*>(column_major.raw_data());
  Shape position(shape.size());
  size_t from = 0;
  for (size_t to = 0; to < target.size(); to += width) {
    std::memcpy(&target[to], source + from, width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++position[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
  return result;
}

/// Everything before the elements, in version 1 of the format.
std::string preamble_for(const Tensor& tensor) {
  if (!tensor) fail(ErrorCode::InvalidArgument, "the tensor is an empty handle");
  constexpr size_t kHeaderOffset = kLengthOffset + 2;
  std::string header = format_npy_header(tensor.type(), tensor.shape());
  header.resize(round_up(kHeaderOffset + header.size() + 1, kDataAlignment) - kHeaderOffset, ' ');
  header.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() & 0xFF),
                                          static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version_and_length + header;
}

}  // namespace

Tensor read_npy(uint64_t size, absl::FunctionRef<void(void* destination, size_t count)> read) {
  std::string head(std::min<uint64_t>(size, kLengthOffset + 4), '\0');
  read(head.data(), head.size());
  const Extent extent = find_header(head);
  const size_t data_offset = extent.offset + extent.size;
  if (data_offset > size) fail(ErrorCode::InvalidInput, "it is truncated inside its header");
  const size_t known = std::min(head.size(), data_offset);
  head.resize(data_offset);
  read(head.data() + known, data_offset - known);
  const NpyHeader header = parse_npy_header(std::string_view(head).substr(extent.offset));

  const size_t needed = data_bytes(header);
  if (needed > size - data_offset) {
    fail(ErrorCode::InvalidInput, "it is truncated: {}{} needs {} bytes of data, but it has {}", header.type,
         header.shape, needed, size - data_offset);
  }
  Tensor tensor = Tensor::uninitialized(header.type, header.shape);
  read(tensor.mutable_raw_data(), needed);

  if (header.byte_swapped) swap_bytes(tensor);
  if (header.type == ElementType::Bool) {
    // NumPy takes any other byte for true; in a C++ bool it would be undefined.
    for (uint8_t& byte : bytes_of(tensor)) byte = std::min<uint8_t>(byte, 1);
  }
  return header.fortran_order ? to_row_major(tensor) : tensor;
}

Tensor load_npy(const std::string& path) {
  const InputFile file(path);
  uint64_t position = 0;
  const auto read = [&](void* destination, size_t count) {
    file.read(std::exchange(position, position + count), destination, count);
  };
  return guarded([&] { return text("cannot load {}", quote(path)); },
                 [&] { return read_npy(file.size(), read); });
}

void save_npy(const std::string& path, const Tensor& tensor) {
  require_on_host(tensor);
  const std::string preamble =
      guarded([&] { return text("cannot save {}", quote(path)); }, [&] { return preamble_for(tensor); });
  write_output(path, {preamble, {static_cast<const char*>(tensor.raw_data()), tensor.byte_size()}});
}

}  // namespace graphopt
