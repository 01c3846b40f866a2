#include <graphopt/image.h>

#include "common/expectations.h"

// tests/cli compares whole photos with Pillow. These cases are small enough to work out on paper.

namespace graphopt {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::FloatNear;
using testing::Pointwise;

Tensor image_of(const std::vector<uint8_t>& pixels, const Shape& shape) {
  return Tensor::copy_of(pixels, shape);
}

Tensor blank(int64_t height, int64_t width) { return Tensor(ElementType::UInt8, {height, width, 1}); }

/// Converts to one channel of unscaled floats.
std::vector<float> grey(const Tensor& image, ImageOptions options) {
  options.channels = 1;
  options.scale = {1, 1, 1};
  return elements_of<float>(image_to_tensor(image, options));
}

auto are_near(const std::vector<float>& expected) { return Pointwise(FloatNear(1e-4F), expected); }

TEST(ImageToTensor, GivesPlanesFromZeroToOneByDefault) {
  const Tensor tensor = image_to_tensor(image_of({0, 51, 102, 153, 204, 255}, {1, 2, 3}), {});
  EXPECT_THAT(tensor.shape(), ElementsAre(1, 3, 1, 2));
  EXPECT_THAT(elements_of<float>(tensor), are_near({0, 0.6, 0.2, 0.8, 0.4, 1}));
}

TEST(ImageToTensor, GivesInterleavedBytes) {
  const Tensor tensor =
      image_to_tensor(image_of({1, 2, 3, 4, 5, 255}, {2, 1, 3}),
                      {.bgr = true, .layout = ImageLayout::NHWC, .type = ElementType::UInt8});
  EXPECT_THAT(tensor.shape(), ElementsAre(1, 2, 1, 3));
  EXPECT_THAT(elements_of<uint8_t>(tensor), ElementsAre(3, 2, 1, 255, 5, 4));
}

TEST(ImageToTensor, MeanAndScaleFollowTheTensorsChannels) {
  const Tensor tensor = image_to_tensor(image_of({10, 20, 30}, {1, 1, 3}),
                                        {.bgr = true, .mean = {1, 2, 3}, .scale = {1, 10, 100}});
  EXPECT_THAT(elements_of<float>(tensor), ElementsAre(29, 180, 700));
}

TEST(ImageToTensor, ConvertsBetweenGreyAndColour) {
  EXPECT_THAT(grey(image_of({100, 0, 0, 0, 100, 0, 0, 0, 100}, {1, 3, 3}), {.bgr = true}),
              are_near({29.9, 58.7, 11.4}));
  EXPECT_THAT(elements_of<uint8_t>(image_to_tensor(image_of({9}, {1, 1, 1}), {.type = ElementType::UInt8})),
              ElementsAre(9, 9, 9));
}

TEST(ImageToTensor, EnlargesAboutHalfPixelCentres) {
  EXPECT_THAT(grey(image_of({0, 100}, {1, 2, 1}), {.width = 4}), are_near({0, 25, 75, 100}));
  EXPECT_THAT(grey(image_of({0, 100}, {2, 1, 1}), {.height = 4}), are_near({0, 25, 75, 100}));
}

TEST(ImageToTensor, AntialiasesExceptForLetterbox) {
  // The plain filter sees the middle pixel only; the wide one weighs the three by 2, 3 and 2.
  const Tensor image = image_of({70, 0, 70}, {1, 3, 1});
  constexpr ResizeMode kLetterbox = ResizeMode::Letterbox;
  EXPECT_THAT(grey(image, {.width = 1}), are_near({40}));
  EXPECT_THAT(grey(image, {.width = 1, .antialias = false}), are_near({0}));
  EXPECT_THAT(grey(image, {.width = 1, .resize = kLetterbox}), are_near({0}));
  EXPECT_THAT(grey(image, {.width = 1, .resize = kLetterbox, .antialias = true}), are_near({40}));
}

TEST(ImageToTensor, LetterboxPutsTheOddBorderRowLast) {
  EXPECT_THAT(grey(image_of({1, 2}, {1, 2, 1}), {.height = 4, .width = 2, .resize = ResizeMode::Letterbox}),
              are_near({114, 114, 1, 2, 114, 114, 114, 114}));
}

TEST(ImageToTensor, CropKeepsTheMiddle) {
  const Tensor image = image_of({1, 2, 3, 4, 5, 6, 7, 8}, {2, 4, 1});
  EXPECT_THAT(grey(image, {.height = 2, .width = 2, .resize = ResizeMode::CenterCrop}),
              are_near({2, 3, 6, 7}));
}

TEST(ImageToTensor, CopesWithExtremeAspectRatios) {
  const Tensor line = image_of(std::vector<uint8_t>(50'000, 7), {50'000, 1, 1});
  for (const ResizeMode mode : {ResizeMode::Stretch, ResizeMode::Letterbox, ResizeMode::CenterCrop}) {
    EXPECT_THAT(grey(line, {.height = 8, .width = 8, .resize = mode, .border = 7}),
                Each(FloatNear(7, 1e-2F)));
  }
}

TEST(PlaceImage, FitsALetterbox) {
  const ImageOptions options{.height = 640, .width = 640, .resize = ResizeMode::Letterbox};
  EXPECT_THAT(place_image(blank(1080, 810), options), FieldsAre(0, 80, 640, 480));
  EXPECT_THAT(place_image(blank(300, 451), options), FieldsAre(107, 0, 426, 640));
}

TEST(PlaceImage, ResizesTheShortSideForACrop) {
  ImageOptions options = ImageOptions::imagenet();
  EXPECT_THAT(place_image(blank(375, 500), options), FieldsAre(-16, -58, 256, 341));
  options.crop_fraction = 224.0 / 232;
  EXPECT_THAT(place_image(blank(100, 100), options), FieldsAre(-4, -4, 232, 232));
}

TEST(ImageToTensor, NamesAWrongArgument) {
  const auto converting = [](const Tensor& image, const ImageOptions& options) {
    return [=] { image_to_tensor(image, options); };
  };
  constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;
  constexpr ResizeMode kCrop = ResizeMode::CenterCrop;
  EXPECT_THAT(converting(Tensor(), {}), fails_with(kInvalid, "an image is uint8"));
  EXPECT_THAT(converting(Tensor(ElementType::UInt8, {2, 2, 4}), {}),
              fails_with(kInvalid, "not uint8[2,2,4]"));
  EXPECT_THAT(converting(blank(0, 2), {}), fails_with(kInvalid, "at least one pixel"));
  EXPECT_THAT(converting(blank(2, 2), {.height = -1}), fails_with(kInvalid, "cannot be resized"));
  EXPECT_THAT(converting(blank(2, 2), {.height = INT64_MAX, .width = 2}), fails_with(kInvalid, "too large"));
  EXPECT_THAT(converting(blank(2, 2), {.channels = 2}), fails_with(kInvalid, "1 or 3 channels"));
  EXPECT_THAT(converting(blank(2, 2), {.type = ElementType::Int64}), fails_with(kInvalid, "not int64"));
  EXPECT_THAT(converting(blank(2, 2), {.resize = kCrop, .crop_fraction = 0}),
              fails_with(kInvalid, "crop fraction"));
  EXPECT_THAT(converting(blank(2, 2), {.resize = kCrop, .crop_fraction = 1e-300}),
              fails_with(kInvalid, "resized"));
}

}  // namespace
}  // namespace graphopt
