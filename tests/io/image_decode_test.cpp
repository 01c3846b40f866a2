#include <graphopt/image.h>
#include <png.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

// It needs <cstdio>, but does not include it.
#include <jpeglib.h>

#include "common/expectations.h"
#include "io/image/exif.h"
#include "platform/file.h"

namespace graphopt {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::ElementsAreArray;

using Bytes = std::vector<uint8_t>;

struct PngFile {
  int width = 0;
  int colour_type = PNG_COLOR_TYPE_GRAY;
  int depth = 8;
  std::vector<Bytes> rows;
  bool interlaced = false;
  std::vector<png_color> palette;
  Bytes palette_alpha;
  std::string exif;
};

std::string encode(PngFile file) {
  std::string bytes;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep data, size_t size) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(data, data + size);
  };
  png_set_write_fn(png, &bytes, append, [](png_structp) {});
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_IHDR(png, info, file.width, file.rows.size(), file.depth, file.colour_type,
               file.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  if (!file.palette.empty()) {
    png_set_PLTE(png, info, file.palette.data(), file.palette.size());
    png_set_tRNS(png, info, file.palette_alpha.data(), file.palette_alpha.size(), nullptr);
  }
  if (!file.exif.empty())
    png_set_eXIf_1(png, info, file.exif.size(), reinterpret_cast<png_bytep>(file.exif.data()));
  std::vector<png_bytep> rows(file.rows.size());
  std::ranges::transform(file.rows, rows.begin(), [](Bytes& row) { return row.data(); });
  png_set_rows(png, info, rows.data());
  png_write_png(png, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

/// A picture of one colour, 24 pixels wide and 16 high.
struct JpegFile {
  J_COLOR_SPACE space = JCS_RGB;
  Bytes colour = {200, 100, 50};
  bool progressive = false;
  std::string exif;
};

std::string encode(const JpegFile& file) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct info{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&info);
  unsigned char* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &buffer, &size);
  info.image_width = 24;
  info.image_height = 16;
  info.input_components = file.colour.size();
  info.in_color_space = file.space;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  if (file.progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  if (!file.exif.empty()) {
    const std::string marker = "Exif\0\0"s + file.exif;
    jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()), marker.size());
  }
  Bytes row;
  for (size_t x = 0; x < info.image_width; ++x) row.insert(row.end(), file.colour.begin(), file.colour.end());
  for (JSAMPROW samples = row.data(); info.next_scanline < info.image_height;)
    jpeg_write_scanlines(&info, &samples, 1);
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string bytes(buffer, buffer + size);
  std::free(buffer);
  return bytes;
}

std::string little_endian_exif(char orientation) {
  return "II*\0\x08\0\0\0\1\0"s + "\x12\x01\3\0\1\0\0\0"s + orientation + "\0\0\0"s;
}

/// With another entry before the orientation.
std::string big_endian_exif(char orientation) {
  return "MM\0*\0\0\0\x08\0\2"s + "\1\0\0\3\0\0\0\1\0\5\0\0"s + "\x01\x12\0\3\0\0\0\1\0"s + orientation +
         "\0\0"s;
}

Tensor decode(const std::string& bytes) { return decode_image(bytes.data(), bytes.size()); }

auto decoding(const std::string& bytes) {
  return [bytes] { decode(bytes); };
}

Bytes pixels_of(const PngFile& file) { return elements_of<uint8_t>(decode(encode(file))); }

void expect_flat(const Tensor& image, const Bytes& colour) {
  ASSERT_THAT(image.shape(), ElementsAre(16, 24, colour.size()));
  for (size_t i = 0; i < image.size(); ++i)
    ASSERT_NEAR(image.data<uint8_t>()[i], colour[i % colour.size()], 2);
}

TEST(Png, KeepsColourAndGrey) {
  const Tensor colour =
      decode(encode(PngFile{.width = 2, .colour_type = PNG_COLOR_TYPE_RGB, .rows = {{1, 2, 3, 4, 5, 6}}}));
  EXPECT_THAT(colour.shape(), ElementsAre(1, 2, 3));
  EXPECT_THAT(elements_of<uint8_t>(colour), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(decode(encode(PngFile{.width = 1, .rows = {{1}, {2}}})).shape(), ElementsAre(2, 1, 1));
}

TEST(Png, DropsAlpha) {
  EXPECT_THAT(pixels_of({.width = 1, .colour_type = PNG_COLOR_TYPE_RGBA, .rows = {{1, 2, 3, 0}}}),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(pixels_of({.width = 2, .colour_type = PNG_COLOR_TYPE_GA, .rows = {{7, 0, 8, 255}}}),
              ElementsAre(7, 8));
}

TEST(Png, ExpandsAPaletteWithTransparency) {
  EXPECT_THAT(pixels_of({.width = 2,
                         .colour_type = PNG_COLOR_TYPE_PALETTE,
                         .depth = 4,
                         .rows = {{0x10}},
                         .palette = {{1, 2, 3}, {4, 5, 6}},
                         .palette_alpha = {0}}),
              ElementsAre(4, 5, 6, 1, 2, 3));
}

TEST(Png, ScalesFewBitsToEightAndKeepsSixteen) {
  EXPECT_THAT(pixels_of({.width = 3, .depth = 1, .rows = {{0b1010'0000}}}), ElementsAre(255, 0, 255));
  const PngFile deep{
      .width = 2, .depth = 16, .rows = {{0xFF, 0xFE, 0x00, 0xFF}}, .exif = little_endian_exif(2)};
  EXPECT_THAT(elements_of<uint16_t>(decode(encode(deep))), ElementsAre(0x00FF, 0xFFFE));
}

TEST(Png, JoinsInterlacedPasses) {
  EXPECT_THAT(pixels_of({.width = 3, .rows = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}, .interlaced = true}),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST(Png, RefusesAChangedByte) {
  std::string bytes = encode(PngFile{.width = 2, .rows = {{1, 2}}});
  bytes[bytes.find("IDAT") + 7] ^= 1;
  EXPECT_THAT(decoding(bytes), fails_with(ErrorCode::InvalidInput, "damaged PNG"));
}

TEST(Png, RefusesAnAbsurdWidth) {
  constexpr int kWidth = (1 << 20) + 8;
  EXPECT_THAT(decoding(encode(PngFile{.width = kWidth, .depth = 1, .rows = {Bytes(kWidth / 8)}})),
              fails_with(ErrorCode::InvalidInput, "too large at 1048584 x 1"));
}

TEST(Jpeg, DecodesEveryKind) {
  expect_flat(decode(encode(JpegFile{})), {200, 100, 50});
  expect_flat(decode(encode(JpegFile{.progressive = true})), {200, 100, 50});
  expect_flat(decode(encode(JpegFile{.space = JCS_GRAYSCALE, .colour = {77}})), {77});
  expect_flat(decode(encode(JpegFile{.space = JCS_CMYK, .colour = {255, 128, 0, 200}})), {200, 100, 0});
}

TEST(Jpeg, OverlooksStrayBytesInSilence) {
  std::string bytes = encode(JpegFile{}) + "a trailer";
  bytes.insert(bytes.find("\xFF\xDA"), "stray");
  testing::internal::CaptureStderr();
  expect_flat(decode(bytes), {200, 100, 50});
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Jpeg, RefusesAScanThatEndsEarly) {
  std::string bytes = encode(JpegFile{});
  bytes.erase(bytes.size() - 8, 6);
  EXPECT_THAT(decoding(bytes), fails_with(ErrorCode::InvalidInput, "premature end"));
}

TEST(Jpeg, RefusesAnAbsurdSize) {
  std::string bytes = encode(JpegFile{});
  bytes.replace(bytes.find("\xFF\xC0") + 5, 4, "\xEA\x60\xEA\x60");
  EXPECT_THAT(decoding(bytes), fails_with(ErrorCode::InvalidInput, "too large at 60000 x 60000"));
}

TEST(Exif, TurnsEveryOrientationUpright) {
  const std::vector<Bytes> upright = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                      {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                      {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const Tensor image = decode(
        encode(PngFile{.width = 3, .rows = {{1, 2, 3}, {4, 5, 6}}, .exif = little_endian_exif(orientation)}));
    EXPECT_EQ(image.shape()[0], orientation <= 4 ? 2 : 3);
    EXPECT_THAT(elements_of<uint8_t>(image), ElementsAreArray(upright[orientation - 1]));
  }
}

TEST(Exif, IsFoundInAJpeg) {
  EXPECT_THAT(decode(encode(JpegFile{.exif = big_endian_exif(6)})).shape(), ElementsAre(24, 16, 3));
}

TEST(Exif, DamagedDataMeansUpright) {
  const std::string whole = big_endian_exif(6);
  for (size_t size = 0; size < whole.size() - 2; ++size)
    EXPECT_EQ(exif_orientation(whole.substr(0, size)), 1);
  EXPECT_EQ(exif_orientation(big_endian_exif(9)), 1);
  EXPECT_EQ(exif_orientation("II*\0\xFF\xFF\xFF\xFF"s), 1);
}

TEST(DecodeImage, RefusesEveryTruncationInSilence) {
  testing::internal::CaptureStderr();
  for (const std::string& whole : {encode(JpegFile{}), encode(JpegFile{.progressive = true}),
                                   encode(PngFile{.width = 2, .rows = {{1, 2}}})}) {
    for (size_t size = 8; size < whole.size(); ++size) {
      EXPECT_THAT(decoding(whole.substr(0, size)), fails_with(ErrorCode::InvalidInput, "truncated")) << size;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(DecodeImage, RefusesWhatIsNoImage) {
  EXPECT_THAT(decoding(""), fails_with(ErrorCode::InvalidInput, "empty"));
  EXPECT_THAT(decoding("GIF89a"), fails_with(ErrorCode::InvalidInput, "is no JPEG, PNG, WebP"));
  EXPECT_THAT([] { decode_image(nullptr, 1); }, fails_with(ErrorCode::InvalidArgument, "null pointer"));
}

using LoadImage = TestWithFolder;

TEST_F(LoadImage, GoesByContentNotByName) {
  write_file(path("photo.png"), {encode(JpegFile{})});
  expect_flat(load_image(path("photo.png")), {200, 100, 50});
}

TEST_F(LoadImage, NamesTheFile) {
  write_file(path("page.jpg"), {"<html>"});
  EXPECT_THAT([&] { load_image(path("page.jpg")); }, fails_with(ErrorCode::InvalidInput, "page.jpg"));
  EXPECT_THAT([&] { load_image(path("absent.jpg")); }, fails_with(ErrorCode::FileError, "absent.jpg"));
}

}  // namespace
}  // namespace graphopt
