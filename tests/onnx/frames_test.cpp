#include "common/frames.h"

#include <cstring>

#include "common/expectations.h"
#include "onnx/text_models.h"

namespace graphopt::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

onnx::ModelProto passing(const std::string& type) {
  return onnx_model(text("({0} x) => ({0} y) {{ y = Identity(x) }}", type));
}

std::vector<float> read(const FrameFormat& format, const std::vector<uint8_t>& bytes) {
  const Session session = load(passing("float[1,3,H,W]"), {.frames = {{format, {.scale = {1, 1, 1}}}}});
  return elements_of<float>(session.run({{"x", format.view(bytes.data(), bytes.size())}})[0]);
}

TEST(Frames, GapsArePassedOverAndTheLastRowNeedsNone) {
  EXPECT_THAT(read({PixelFormat::Bgr, 2, 1, 5}, {1, 2, 3, 99, 99, 4, 5, 6}), ElementsAre(3, 6, 2, 5, 1, 4));
  EXPECT_THAT(read({PixelFormat::Grey, 2, 1, 2}, {7, 99, 8}), ElementsAre(7, 8, 7, 8, 7, 8));
}

std::vector<float> colour(PixelFormat pixels, uint8_t y, uint8_t u, uint8_t v) {
  const std::vector<float> planes = read({pixels, 2, 2}, {y, y, y, y, u, v});
  return {planes[0], planes[4], planes[8]};
}

// The standards' own values for pure red and pure blue.
TEST(Frames, Nv12GivesThePrimaries) {
  const std::vector<float> red{255, 0, 0};
  const std::vector<float> blue{0, 0, 255};
  EXPECT_THAT(colour(PixelFormat::Nv12, 81, 90, 240), Pointwise(FloatNear(1.5), red));
  EXPECT_THAT(colour(PixelFormat::Nv12, 41, 240, 110), Pointwise(FloatNear(1.5), blue));
  EXPECT_THAT(colour(PixelFormat::Nv12Bt709, 63, 102, 240), Pointwise(FloatNear(1.5), red));
  EXPECT_THAT(colour(PixelFormat::Nv12Bt709, 32, 240, 118), Pointwise(FloatNear(1.5), blue));
  EXPECT_THAT(colour(PixelFormat::Nv12Full, 76, 85, 255), Pointwise(FloatNear(1.5), red));
  EXPECT_THAT(colour(PixelFormat::Nv12, 255, 128, 128), testing::Each(255));
}

TEST(Frames, LumaUnderBlackIsBlack) {
  const std::vector<float> opencv{115, 0, 145};
  for (const uint8_t luma : {0, 8, 16}) {
    EXPECT_THAT(colour(PixelFormat::Nv12, luma, 200, 200), Pointwise(FloatNear(0.5), opencv));
    EXPECT_EQ(colour(PixelFormat::Nv12Bt709, luma, 200, 200), colour(PixelFormat::Nv12Bt709, 16, 200, 200));
    EXPECT_THAT(colour(PixelFormat::Nv12Full, luma, 128, 128), testing::Each(luma));
  }
}

TEST(Frames, GiveWhatFitImageGivesForEveryKindOfInput) {
  Random random(1);
  const FrameFormat format{PixelFormat::Rgb, 21, 34};
  const Tensor image = random_frame(format, random);
  const ImageOptions options{.mean = {1, 2, 3}, .resize = ResizeMode::Letterbox};
  for (const char* type : {"float[1,3,16,16]", "float[N,16,16,3]", "float[1,16,16]", "uint8[1,16,16,3]"}) {
    const Session session = load(passing(type), {.frames = {{format, options}}});
    const Tensor expected = fit_image(image, load(passing(type)).inputs()[0], options);
    const Tensor actual = session.run({{"x", image}})[0];
    ASSERT_EQ(actual.shape(), expected.shape()) << type;
    EXPECT_LT(relative_error(actual, expected), actual.type() == ElementType::UInt8 ? 2e-3 : 1e-6) << type;
    EXPECT_EQ(session.inputs()[0].frame->placement.top, 3);
  }
}

TEST(Frames, TheScalingFoldsIntoAConvolutionAsFarAsThatIsExact) {
  Random random(2);
  const FrameInput frame{{PixelFormat::Nv12, 10, 12}, {.mean = {100, 110, 120}, .scale = {0.5F, 0.25F, 2}}};
  const NamedTensors inputs{{"x", random_frame(frame.format, random)}};
  for (const int pad : {0, 1}) {
    const onnx::ModelProto model = onnx_model(text(R"((float[1,3,8,8] x) => (float[1,2,H,W] y)
        <float[2,3,1,1] w = {{1, -2, 3, 4, 5, -6}}> {{ y = Conv<pads = [{0}, {0}, {0}, {0}]>(x, w) }})",
                                                   pad));
    const Session session = load(model, {.frames = {frame}});
    SessionOptions plain = plain_options();
    plain.frames = {frame};
    EXPECT_EQ(difference(session.run(inputs), load(model, plain).run(inputs), kLayerTolerance), "");
    const std::string graph = session.inspect().graph;
    EXPECT_THAT(graph, testing::Not(testing::HasSubstr("scale=")));
    EXPECT_EQ(graph.find("mean=") != std::string::npos, pad > 0) << graph;
  }
}

TEST(Frames, AMisalignedOutputIsFilled) {
  const FrameFormat format{PixelFormat::Grey, 1, 2};
  const Session session = load(passing("float[1,1,1,2]"), {.frames = {{format, {.scale = {1, 1, 1}}}}});
  alignas(8) std::array<uint8_t, 16> memory{0, 3, 4};
  std::vector outputs{Tensor::view(ElementType::Float32, static_cast<void*>(&memory[3]), {1, 1, 1, 2})};
  session.run({{"x", format.view(&memory[1], 2)}}, outputs);
  EXPECT_THAT(elements_of<float>(outputs[0].clone()), ElementsAre(3, 4));

  outputs = {Tensor::view(ElementType::Float32, static_cast<void*>(&memory[2]), {1, 1, 1, 2})};
  const NamedTensors inputs{{"x", format.view(&memory[1], 2)}};
  EXPECT_THAT([&] { session.run(inputs, outputs); },
              fails_with(ErrorCode::InvalidInput, "overlaps the input"));
}

TEST(Frames, BadDescriptionsAndBuffersAreRefused) {
  const auto loading = [](const FrameInput& frame, const char* type = "float[1,3,8,8]") {
    return [=] { load(passing(type), {.frames = {frame}}); };
  };
  using enum PixelFormat;
  EXPECT_THAT(loading({{Bgr, 4, 4, 11}}), fails_with(ErrorCode::InvalidArgument, "the pitch is 11 bytes"));
  EXPECT_THAT(loading({{Bgr, 4, 4, -12}}), fails_with(ErrorCode::InvalidArgument, "the pitch is -12"));
  EXPECT_THAT(loading({{Nv12, 4, 5}}), fails_with(ErrorCode::InvalidArgument, "even sizes"));
  EXPECT_THAT(loading({{Rgb, 0, 4}}), fails_with(ErrorCode::InvalidArgument, "0 high"));
  EXPECT_THAT(loading({{Rgb, 4, 4}, {.scale = {NAN, 1, 1}}}),
              fails_with(ErrorCode::InvalidArgument, "finite"));
  EXPECT_THAT(loading({{Rgb, 4, 4}, {}, "z"}), fails_with(ErrorCode::InvalidInput, "no input \"z\""));
  EXPECT_THAT(loading({{Rgb, 4, 4}}, "float[2,3,8,8]"), fails_with(ErrorCode::Unsupported, "a batch of one"));
  EXPECT_THAT(loading({{Rgb, 4, 4}}, "int64[1,8]"), fails_with(ErrorCode::InvalidInput, "an image needs"));

  const FrameFormat format{Nv12, 4, 4, 8};
  const std::vector<uint8_t> bytes(43);
  EXPECT_THAT([&] { format.view(bytes.data(), bytes.size()); },
              fails_with(ErrorCode::InvalidInput, "takes 44"));
  const NamedTensors inputs{{"x", Tensor::view(bytes, {43})}};
  const Session session = load(passing("float[1,3,8,8]"), {.frames = {{format}}});
  EXPECT_THAT([&] { session.run(inputs); }, fails_with(ErrorCode::InvalidInput, "it takes nv12 frames"));
}

}  // namespace
}  // namespace graphopt::test
