#include <png.h>

#include <array>
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "base/fail.h"
#include "io/image/codecs.h"
#include "io/image/exif.h"

namespace graphopt {
namespace {

class PngDecoder {
 public:
  explicit PngDecoder(std::string_view bytes) : rest_(bytes) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  StoredImage decode() {
    attempt([&] {
      png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, ignore);
      info_ = png_create_info_struct(png_);
    });
    if (info_ == nullptr) fail(ErrorCode::OutOfMemory, "libpng cannot start");

    attempt([&] {
      png_set_read_fn(png_, this, read);
      // allocate_image() has the limits, and a clearer message than libpng's.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_read_info(png_, info_);
    });
    const int64_t height = png_get_image_height(png_, info_);
    const int64_t width = png_get_image_width(png_, info_);
    const int64_t channels = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1;
    const bool is_deep = png_get_bit_depth(png_, info_) == 16;

    Tensor pixels =
        allocate_image(height, width, channels, is_deep ? ElementType::UInt16 : ElementType::UInt8);
    auto* const first_row = static_cast<uint8_t*>(pixels.mutable_raw_data());
    const size_t pitch = pixels.byte_size() / height;
    attempt([&] {
      png_set_expand(png_);  // Palettes, and grey of under 8 bits.
      if constexpr (std::endian::native == std::endian::little) png_set_swap(png_);
      png_set_strip_alpha(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (int64_t y = 0; y < height; ++y) png_read_row(png_, first_row + (y * pitch), nullptr);
      }
      png_read_end(png_, info_);  // EXIF data may follow the pixels.
    });
    return {.pixels = pixels, .orientation = exif_orientation(exif())};
  }

 private:
  /// libpng leaves by longjmp, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void attempt(const Calls& calls) {
    if (setjmp(escape_) != 0) fail(ErrorCode::InvalidInput, "it is a damaged PNG image: {}", message_.data());
    calls();
  }

  std::string_view exif() const {
    png_uint_32 size = 0;
    png_bytep bytes = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &bytes) == 0) return {};
    return {reinterpret_cast<const char*>(bytes), size};
  }

  static void read(png_structp png, png_bytep destination, size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "the data is truncated");
    std::memcpy(destination, rest.data(), count);
    rest.remove_prefix(count);
  }

  [[noreturn]] static void stop(png_structp png, png_const_charp message) {
    auto& decoder = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    std::snprintf(decoder.message_.data(), decoder.message_.size(), "%s", message);
    std::longjmp(decoder.escape_, 1);
  }

  /// Warnings are about metadata, and libpng's own handler would print them.
  static void ignore(png_structp /*png*/, png_const_charp /*message*/) {}

  std::string_view rest_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf escape_{};
  std::array<char, 256> message_{};
};

}  // namespace

StoredImage decode_png(std::string_view bytes) { return PngDecoder(bytes).decode(); }

}  // namespace graphopt
