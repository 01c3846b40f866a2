#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "base/fail.h"
#include "io/image/codecs.h"

namespace graphopt {
namespace {

/// The bytes as a file for libtiff, which reads strips straight from what it takes for a mapping.
struct Source {
  static Source& of(thandle_t handle) { return *static_cast<Source*>(handle); }

  static tmsize_t read(thandle_t handle, void* destination, tmsize_t count) {
    auto& [bytes, position] = of(handle);
    const size_t copied =
        position < bytes.size() ? bytes.copy(static_cast<char*>(destination), count, position) : 0;
    position += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& [bytes, position] = of(handle);
    return position = offset + (origin == SEEK_SET ? 0 : origin == SEEK_CUR ? position : bytes.size());
  }
  static toff_t size(thandle_t handle) { return of(handle).bytes.size(); }
  static int map(thandle_t handle, void** base, toff_t* length) {
    *base = const_cast<char*>(of(handle).bytes.data());
    *length = size(handle);
    return 1;
  }
  static tmsize_t write(thandle_t /*handle*/, void* /*source*/, tmsize_t /*count*/) { return -1; }
  static int close(thandle_t /*handle*/) { return 0; }
  static void unmap(thandle_t /*handle*/, void* /*base*/, toff_t /*length*/) {}

  std::string_view bytes;
  uint64_t position = 0;
};

class TiffDecoder {
 public:
  explicit TiffDecoder(std::string_view bytes) : source_{bytes} {
    constexpr tmsize_t kLargestBuffer = tmsize_t{2} << 30;  // The largest image, as one strip.
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    if (!options) fail(ErrorCode::OutOfMemory, "libtiff cannot start");
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kLargestBuffer);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), note_warning, this);
    tiff_.reset(TIFFClientOpenExt("the file", "r", &source_, Source::read, Source::write, Source::seek,
                                  Source::close, Source::size, Source::map, Source::unmap, options.get()));
    if (!tiff_) refuse_as_damaged();
  }
  TiffDecoder(const TiffDecoder&) = delete;
  TiffDecoder& operator=(const TiffDecoder&) = delete;

  StoredImage decode() {
    refuse_other_pages();
    const int bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const int format = field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const int photometric = field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    const bool is_grey = photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE;
    const bool is_plain = (is_grey || photometric == PHOTOMETRIC_RGB) && (bits == 8 || bits == 16);
    if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) || (bits > 8 && !is_plain)) {
      fail(ErrorCode::Unsupported,
           "it is a TIFF image with {}-bit samples that are no grey or RGB pixels of 8 or 16 bits; save them "
           "as .npy",
           bits);
    }
    const int channels = is_grey ? 1 : 3;
    if (const int samples = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
        is_plain && samples != channels && samples != channels + 1) {
      fail(ErrorCode::Unsupported, "it is a TIFF image with {} bands; save them as .npy", samples);
    }

    Tensor pixels = allocate_image(field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH),
                                   channels, bits == 16 ? ElementType::UInt16 : ElementType::UInt8);
    fault_.front() = '\0';  // A fault so far has cost no pixels.
    if (!is_plain) {
      read_converted(pixels);
    } else if (bits == 8) {
      read_plain<uint8_t>(pixels, photometric == PHOTOMETRIC_MINISWHITE);
    } else {
      read_plain<uint16_t>(pixels, photometric == PHOTOMETRIC_MINISWHITE);
    }
    if (fault_.front() != '\0') refuse_as_damaged();
    return {pixels, std::clamp<int>(field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8)};
  }

 private:
  template <class T>
  T field(uint32_t tag, T value = 0) const {
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  /// Thumbnails and masks are no pages.
  void refuse_other_pages() {
    while (TIFFReadDirectory(tiff_.get()) != 0) {
      if ((field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0)
        fail(ErrorCode::Unsupported, "it is a TIFF file with several pages; save each as a file of its own");
    }
    if (TIFFSetDirectory(tiff_.get(), 0) == 0) refuse_as_damaged();
  }

  /// A strip is read as a tile that has the image's width. A tile holds all channels, or one.
  template <class Sample>
  void read_plain(Tensor& pixels, bool is_inverted) {
    TIFF* const tiff = tiff_.get();
    const int64_t height = pixels.shape()[0];
    const int64_t width = pixels.shape()[1];
    const int64_t channels = pixels.shape()[2];
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const bool is_planar = field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    const int64_t stride = is_planar ? 1 : field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    const int64_t kept = is_planar ? 1 : channels;
    const int64_t tile_height = is_tiled ? field<uint32_t>(TIFFTAG_TILELENGTH)
                                         : std::min<int64_t>(field<uint32_t>(TIFFTAG_ROWSPERSTRIP), height);
    const int64_t tile_width = is_tiled ? field<uint32_t>(TIFFTAG_TILEWIDTH) : width;
    Tensor tile = allocate_image(tile_height, tile_width, stride, pixels.type());

    auto* const from = tile.data<Sample>();
    auto* const to = pixels.data<Sample>();
    const auto copy_tile = [&](int64_t top, int64_t left, uint16_t plane) {
      const int64_t rows = std::min(tile_height, height - top);
      const int64_t columns = std::min(tile_width, width - left);
      const auto size = static_cast<tmsize_t>(rows * tile_width * stride * sizeof(Sample));
      const tmsize_t got =
          is_tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), from, size)
                   : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), from, size);
      if (got != size) refuse_as_damaged();
      for (int64_t y = 0; y < rows; ++y) {
        for (int64_t x = 0; x < columns; ++x)
          std::copy_n(from + (y * tile_width + x) * stride, kept,
                      to + ((top + y) * width + left + x) * channels + plane);
      }
    };
    for (int64_t plane = 0; plane < channels; plane += kept) {
      for (int64_t top = 0; top < height; top += tile_height) {
        for (int64_t left = 0; left < width; left += tile_width) copy_tile(top, left, plane);
      }
    }
    if (is_inverted) std::transform(to, to + pixels.size(), to, [](Sample sample) { return ~sample; });
  }

  /// Palettes, fewer than 8 bits and other colour spaces are left to libtiff's conversion.
  void read_converted(Tensor& pixels) {
    const int64_t height = pixels.shape()[0];
    const int64_t width = pixels.shape()[1];
    Tensor packed = allocate_image(height, width, 1, ElementType::UInt32);
    const int as_stored = field<uint16_t>(TIFFTAG_ORIENTATION);
    if (TIFFReadRGBAImageOriented(tiff_.get(), width, height, packed.data<uint32_t>(), as_stored, 1) == 0)
      refuse_as_damaged();
    const uint32_t* const from = packed.data<uint32_t>();
    auto* to = pixels.data<uint8_t>();
    for (size_t i = 0; i < packed.size(); ++i) {
      for (int64_t channel = 0; channel < pixels.shape()[2]; ++channel) *to++ = from[i] >> (8 * channel);
    }
  }

  [[noreturn]] void refuse_as_damaged() const {
    fail(ErrorCode::InvalidInput, "it is a truncated, damaged or unusual TIFF image{}{}",
         fault_.front() != '\0' ? ": " : "", fault_.data());
  }

  // Returning 1 keeps libtiff's own handlers from printing.

  static int note_error(TIFF* /*tiff*/, void* decoder, const char* /*module*/, const char* format,
                        va_list values) {
    auto& fault = static_cast<TiffDecoder*>(decoder)->fault_;
    if (fault.front() == '\0') std::vsnprintf(fault.data(), fault.size(), format, values);
    return 1;
  }

  /// Most are about metadata, but these two decoders only warn of pixels that they have to make up.
  static int note_warning(TIFF* tiff, void* decoder, const char* module, const char* format, va_list values) {
    const std::string_view name = module != nullptr ? module : "";
    return name == "JPEGLib" || name.starts_with("Fax") ? note_error(tiff, decoder, module, format, values)
                                                        : 1;
  }

  Source source_;
  std::array<char, 256> fault_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace

StoredImage decode_tiff(std::string_view bytes) { return TiffDecoder(bytes).decode(); }

}  // namespace graphopt
