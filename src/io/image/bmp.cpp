#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <vector>

#include "base/fail.h"
#include "io/image/codecs.h"
#include "tensor/sizes.h"

// A BMP file is a file header, one of several image headers, a palette or bit masks, and the rows. Those are
// padded to four bytes and go upwards, unless the height is negative. Every library that reads the format
// brings a toolkit with it.

namespace graphopt {
namespace {

constexpr size_t kFileHeaderBytes = 14;
constexpr size_t kCoreHeaderBytes = 12;  // OS/2's, with sizes of two bytes and colours of three.
constexpr size_t kInfoHeaderBytes = 40;

constexpr uint32_t kUncompressed = 0;
constexpr uint32_t kRuns8 = 1;
constexpr uint32_t kRuns4 = 2;
constexpr uint32_t kBitFields = 3;
constexpr uint32_t kAlphaBitFields = 6;

using Rgb = std::array<uint8_t, 3>;

[[noreturn]] void refuse(std::string_view fault) {
  fail(ErrorCode::InvalidInput, "it is a {} BMP image", fault);
}

class BmpDecoder {
 public:
  explicit BmpDecoder(std::string_view bytes) : bytes_(bytes), first_row_(number(10, 4)) {
    const size_t header_bytes = number(14, 4);
    const bool is_core = header_bytes == kCoreHeaderBytes;
    const int64_t height = is_core ? int64_t{number(20, 2)} : static_cast<int32_t>(number(22, 4));
    height_ = std::abs(height);
    is_top_down_ = height < 0;
    width_ = number(18, is_core ? 2 : 4);
    bits_ = number(is_core ? 24 : 28, 2);
    compression_ = is_core ? kUncompressed : number(30, 4);
    if (!is_known()) {
      fail(ErrorCode::Unsupported, "it is a BMP image of {} bits a pixel with the compression {}", bits_,
           compression_);
    }
    if (bits_ <= 8) {
      read_palette(kFileHeaderBytes + header_bytes, is_core ? 0 : number(46, 4), is_core ? 3 : 4);
    } else {
      read_masks();
    }
  }

  Tensor decode() {
    const auto is_grey = [](const Rgb& colour) { return colour[0] == colour[1] && colour[1] == colour[2]; };
    channels_ = bits_ <= 8 && std::ranges::all_of(palette_, is_grey) ? 1 : 3;
    Tensor pixels = allocate_image(height_, width_, channels_);
    pixels_ = pixels.data<uint8_t>();
    compression_ == kRuns8 || compression_ == kRuns4 ? read_runs() : read_rows();
    return pixels;
  }

 private:
  /// In little-endian order.
  uint32_t number(size_t offset, size_t count) const {
    if (offset + count > bytes_.size()) refuse("truncated");
    uint32_t value = 0;
    for (size_t i = count; i-- > 0;) value = (value << 8) | static_cast<uint8_t>(bytes_[offset + i]);
    return value;
  }

  bool is_known() const {
    if (compression_ == kRuns8 || compression_ == kRuns4) return bits_ == (compression_ == kRuns8 ? 8 : 4);
    if (compression_ == kBitFields || compression_ == kAlphaBitFields) return bits_ == 16 || bits_ == 32;
    return compression_ == kUncompressed && (bits_ == 24 || (std::has_single_bit(bits_) && bits_ <= 32));
  }

  void read_palette(size_t offset, size_t stated, size_t entry_bytes) {
    const size_t most = size_t{1} << bits_;
    for (;
         palette_.size() < (stated > 0 ? std::min(stated, most) : most) && offset + entry_bytes <= first_row_;
         offset += entry_bytes) {
      const uint32_t entry = number(offset, 3);
      palette_.push_back(
          {static_cast<uint8_t>(entry >> 16), static_cast<uint8_t>(entry >> 8), static_cast<uint8_t>(entry)});
    }
  }

  void read_masks() {
    masks_ = bits_ == 16 ? Masks{0x7C00, 0x3E0, 0x1F} : Masks{0xFF0000, 0xFF00, 0xFF};
    if (compression_ == kUncompressed) return;
    for (size_t i = 0; i < masks_.size(); ++i)
      masks_[i] = number(kFileHeaderBytes + kInfoHeaderBytes + 4 * i, 4);
  }

  Rgb colour_of(uint32_t value) const {
    if (bits_ <= 8) {
      if (value >= palette_.size()) refuse("damaged");
      return palette_[value];
    }
    Rgb colour{};
    std::ranges::transform(masks_, colour.begin(), [&](uint64_t mask) {
      return mask == 0 ? 0 : ((value & mask) * 255 + mask / 2) / mask;
    });
    return colour;
  }

  void set(int64_t row, int64_t column, uint32_t value) {
    const int64_t y = is_top_down_ ? row : height_ - 1 - row;
    std::copy_n(colour_of(value).begin(), channels_, pixels_ + (y * width_ + column) * channels_);
  }

  /// Of the pixels that are packed from `offset` on, with the first in the highest bits.
  uint32_t pixel_at(size_t offset, size_t index) const {
    const size_t bit = index * bits_;
    if (bits_ >= 8) return number(offset + bit / 8, bits_ / 8);
    return (number(offset + bit / 8, 1) >> (8 - bits_ - bit % 8)) & ((1U << bits_) - 1);
  }

  void read_rows() {
    const size_t pitch = divide_up<size_t>(width_ * bits_, 32) * 4;
    for (int64_t row = 0; row < height_; ++row) {
      for (int64_t column = 0; column < width_; ++column)
        set(row, column, pixel_at(first_row_ + row * pitch, column));
    }
  }

  /// Pairs of a count and what to repeat. After a count of 0 comes a command, or a count of literal pixels.
  void read_runs() {
    enum Command : uint8_t { EndOfRow, EndOfImage, Move };
    for (int64_t i = 0; i < height_ * width_; ++i)
      set(i / width_, i % width_, 0);  // What a move passes over.
    int64_t row = 0;
    int64_t column = 0;
    const auto put = [&](uint32_t value) {
      if (column < width_) set(row, column++, value);  // Writers fill a row's padding too.
    };
    for (size_t at = first_row_; row < height_; at += 2) {
      const uint32_t count = number(at, 1);
      const uint32_t next = number(at + 1, 1);
      if (count > 0) {
        for (size_t i = 0; i < count; ++i) put(pixel_at(at + 1, i % (8 / bits_)));
      } else if (next == EndOfRow) {
        ++row;
        column = 0;
      } else if (next == EndOfImage) {
        return;
      } else if (next == Move) {
        at += 2;
        column += number(at, 1);
        row += number(at + 1, 1);
      } else {
        for (size_t i = 0; i < next; ++i) put(pixel_at(at + 2, i));
        at += divide_up<size_t>(next * bits_, 16) * 2;
      }
    }
  }

  using Masks = std::array<uint32_t, 3>;

  std::string_view bytes_;
  size_t first_row_;
  int64_t height_ = 0;
  int64_t width_ = 0;
  bool is_top_down_ = false;
  uint32_t bits_ = 0;
  uint32_t compression_ = 0;
  std::vector<Rgb> palette_;
  Masks masks_{};

  int64_t channels_ = 0;
  uint8_t* pixels_ = nullptr;
};

}  // namespace

StoredImage decode_bmp(std::string_view bytes) { return {BmpDecoder(bytes).decode()}; }

}  // namespace graphopt
