#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "base/fail.h"
#include "io/image/codecs.h"
#include "io/image/exif.h"

namespace graphopt {
namespace {

void check(VP8StatusCode status) {
  if (status == VP8_STATUS_OK) return;
  if (status == VP8_STATUS_OUT_OF_MEMORY) fail(ErrorCode::OutOfMemory, "libwebp is out of memory");
  fail(ErrorCode::InvalidInput, "it is a {} WebP image",
       status == VP8_STATUS_NOT_ENOUGH_DATA ? "truncated" : "damaged");
}

int orientation_of(const WebPData& file) {
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&file), WebPDemuxDelete);
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found) == 0) return 1;
  std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());  // Some writers copy JPEG's.
  return exif_orientation(exif);
}

}  // namespace

StoredImage decode_webp(std::string_view bytes) {
  const WebPData file{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0) fail(ErrorCode::Internal, "libwebp is of another release");
  check(WebPGetFeatures(file.bytes, file.size, &config.input));
  if (config.input.has_animation != 0)
    fail(ErrorCode::Unsupported, "it is an animated WebP image; save each frame as a file of its own");

  Tensor pixels = allocate_image(config.input.height, config.input.width, 3);
  config.output.colorspace = MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {pixels.data<uint8_t>(), config.input.width * 3, pixels.size()};
  check(WebPDecode(file.bytes, file.size, &config));
  return {pixels, orientation_of(file)};
}

}  // namespace graphopt
