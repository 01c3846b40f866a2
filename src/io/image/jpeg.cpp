#include <array>
#include <csetjmp>
#include <cstdio>

// It needs <cstdio>, but does not include it.
#include <jpeglib.h>

// Its message codes depend on the configuration that jpeglib.h includes.
#include <jerror.h>

#include "base/fail.h"
#include "io/image/codecs.h"
#include "io/image/exif.h"

namespace graphopt {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;

// Real files have about ten scans. Each costs a walk over the whole image, however few its bytes.
constexpr int kMaxScans = 500;

/// Flaws that cameras and editors commonly write, and that cost no pixels.
bool is_harmless(int warning) {
  return warning == JWRN_EXTRANEOUS_DATA || warning == JWRN_JFIF_MAJOR || warning == JWRN_ADOBE_XFORM ||
         warning == JWRN_NOT_SEQUENTIAL;
}

/// Without a colour profile, the plain product of ink and black. Adobe's files hold inverted inks.
Tensor cmyk_to_rgb(const Tensor& cmyk, bool inverted) {
  Tensor rgb = allocate_image(cmyk.shape()[0], cmyk.shape()[1], 3);
  const auto* inks = cmyk.data<uint8_t>();
  auto* colours = rgb.data<uint8_t>();
  const auto light = [&](size_t index) { return inverted ? inks[index] : 255 - inks[index]; };
  for (size_t pixel = 0; pixel < cmyk.size(); pixel += 4) {
    for (size_t ink = 0; ink < 3; ++ink) *colours++ = ((light(pixel + ink) * light(pixel + 3)) + 127) / 255;
  }
  return rgb;
}

class JpegDecoder {
 public:
  JpegDecoder() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = stop_if_damaged;
    progress_.progress_monitor = limit_scans;
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  StoredImage decode(std::string_view bytes) {
    attempt([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&info_, kExifMarker, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
      jpeg_calc_output_dimensions(&info_);
    });
    const int channels = info_.output_components;
    if (channels != 1 && channels != 3 && info_.out_color_space != JCS_CMYK) {
      fail(ErrorCode::Unsupported, "it is a JPEG image with {} channels", channels);
    }

    Tensor pixels = allocate_image(info_.output_height, info_.output_width, channels);
    auto* const first_row = pixels.data<uint8_t>();
    attempt([&] {
      jpeg_start_decompress(&info_);
      while (info_.output_scanline < info_.output_height) {
        JSAMPROW row = first_row + (size_t{info_.output_scanline} * info_.output_width * channels);
        jpeg_read_scanlines(&info_, &row, 1);
      }
    });
    return {.pixels = channels == 4 ? cmyk_to_rgb(pixels, info_.saw_Adobe_marker != 0) : pixels,
            .orientation = exif_orientation(exif())};
  }

 private:
  /// libjpeg leaves by longjmp, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void attempt(const Calls& calls) {
    if (setjmp(escape_) != 0) throw_error();
    calls();
  }

  [[noreturn]] void throw_error() {
    if (info_.input_scan_number > kMaxScans) {
      fail(ErrorCode::InvalidInput, "it is a JPEG image with over {} scans", kMaxScans);
    }
    if (errors_.msg_code == JWRN_JPEG_EOF) fail(ErrorCode::InvalidInput, "it is a truncated JPEG image");
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), message.data());
    fail(errors_.msg_code == JERR_OUT_OF_MEMORY ? ErrorCode::OutOfMemory : ErrorCode::InvalidInput,
         "it is a damaged or unusual JPEG image: {}", message.data());
  }

  std::string_view exif() const {
    for (const jpeg_marker_struct* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (content.starts_with(kExifPrefix)) return content.substr(kExifPrefix.size());
    }
    return {};
  }

  static JpegDecoder& owner(j_common_ptr info) { return *static_cast<JpegDecoder*>(info->client_data); }

  [[noreturn]] static void stop(j_common_ptr info) { std::longjmp(owner(info).escape_, 1); }

  /// For lost data libjpeg only warns, and paints the rest grey.
  static void stop_if_damaged(j_common_ptr info, int level) {
    const bool is_warning = level < 0;
    if (is_warning && !is_harmless(info->err->msg_code)) stop(info);
  }

  static void limit_scans(j_common_ptr info) {
    if (owner(info).info_.input_scan_number > kMaxScans) stop(info);
  }

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf escape_{};
};

}  // namespace

StoredImage decode_jpeg(std::string_view bytes) { return JpegDecoder().decode(bytes); }

}  // namespace graphopt
