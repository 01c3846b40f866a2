#include <openjpeg.h>

#include <algorithm>
#include <memory>
#include <span>

#include "base/fail.h"
#include "io/image/codecs.h"

namespace graphopt {
namespace {

template <class T>
using OpenJpegHandle = std::unique_ptr<T, void (*)(T*)>;

struct Jpeg2000Source {
  std::string_view bytes;
  size_t position = 0;

  static OPJ_SIZE_T read(void* to, OPJ_SIZE_T count, void* self) {
    auto& source = *static_cast<Jpeg2000Source*>(self);
    if (source.position == source.bytes.size()) return static_cast<OPJ_SIZE_T>(-1);
    count = source.bytes.copy(static_cast<char*>(to), count, source.position);
    source.position += count;
    return count;
  }

  static OPJ_BOOL seek(OPJ_OFF_T position, void* self) {
    auto& source = *static_cast<Jpeg2000Source*>(self);
    if (position < 0 || position > std::ssize(source.bytes)) return OPJ_FALSE;
    source.position = position;
    return OPJ_TRUE;
  }

  static OPJ_OFF_T skip(OPJ_OFF_T count, void* self) {
    const size_t position = static_cast<Jpeg2000Source*>(self)->position + count;
    return seek(static_cast<OPJ_OFF_T>(position), self) == OPJ_TRUE ? count : -1;
  }
};

OpenJpegHandle<opj_image_t> decoded_components(std::string_view bytes) {
  const OpenJpegHandle<opj_codec_t> codec(
      opj_create_decompress(bytes[0] == '\0' ? OPJ_CODEC_JP2 : OPJ_CODEC_J2K), opj_destroy_codec);
  const OpenJpegHandle<opj_stream_t> stream(opj_stream_default_create(OPJ_TRUE), opj_stream_destroy);
  if (!codec || !stream) fail(ErrorCode::OutOfMemory, "OpenJPEG is out of memory");
  Jpeg2000Source source{bytes};
  opj_stream_set_user_data(stream.get(), &source, nullptr);
  opj_stream_set_user_data_length(stream.get(), bytes.size());
  opj_stream_set_read_function(stream.get(), Jpeg2000Source::read);
  opj_stream_set_seek_function(stream.get(), Jpeg2000Source::seek);
  opj_stream_set_skip_function(stream.get(), Jpeg2000Source::skip);
  const auto check = [](OPJ_BOOL is_done) {
    if (is_done == OPJ_FALSE) fail(ErrorCode::InvalidInput, "it is a damaged or truncated JPEG 2000 image");
  };
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  check(opj_setup_decoder(codec.get(), &parameters));

  opj_image_t* header = nullptr;
  const OPJ_BOOL has_header = opj_read_header(stream.get(), codec.get(), &header);
  OpenJpegHandle<opj_image_t> image(header, opj_image_destroy);
  check(has_header);
  if (image->numcomps > 4)
    fail(ErrorCode::Unsupported, "it is a JPEG 2000 image of {} bands", image->numcomps);
  allocate_image(image->y1 - image->y0, image->x1 - image->x0, 1);  // Refuses an absurd size before the work.
  check(opj_decode(codec.get(), stream.get(), image.get()));
  return image;
}

}  // namespace

StoredImage decode_jpeg2000(std::string_view bytes) {
  constexpr uint32_t kMostBits = 16;
  const auto image = decoded_components(bytes);
  const std::span bands(image->comps, image->numcomps < 3 ? 1 : 3);  // Without alpha.
  const opj_image_comp_t& first = bands.front();
  const auto is_plain = [&](const opj_image_comp_t& band) {
    return band.data != nullptr && band.w == first.w && band.h == first.h && band.prec == first.prec &&
           band.sgnd == 0;
  };
  if (image->color_space > OPJ_CLRSPC_GRAY || first.prec < 1 || first.prec > kMostBits ||
      !std::ranges::all_of(bands, is_plain))
    fail(ErrorCode::Unsupported,
         "it is a JPEG 2000 image other than grey or RGB, with unsigned samples of up to 16 bits");
  return {stretched_image(
      first.h, first.w, std::ssize(bands), (1U << first.prec) - 1,
      [&](size_t pixel, size_t band) { return static_cast<uint32_t>(bands[band].data[pixel]); })};
}

}  // namespace graphopt
