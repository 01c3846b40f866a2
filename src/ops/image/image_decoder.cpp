#include <graphopt/image.h>

#include <array>

#include "ir/dynamic_op.h"
#include "ops/definition.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

/// What load_image() reads, to [height, width, channels]. Any other file fails the run.
struct ImageDecoder : Definition<ImageDecoder, ir::SelfSizingOp> {
  static constexpr std::string_view kName = "ImageDecoder";
  enum class Format : uint8_t { Rgb, Bgr, Grey };
  static constexpr std::array<std::string_view, 3> kFormats{"RGB", "BGR", "Grayscale"};
  Format format = Format::Rgb;

  Fields fields() { return {{"pixel_format", format, kFormats}}; }
  static Signature describe() { return {.inputs = {kIntegers}}; }
  int channels() const { return format == Format::Grey ? 1 : 3; }

  void infer(Inference& inference) const override {
    if (inference.element(0) != ElementType::UInt8) inference.reject("its input must be uint8");
    inference.set_dims({Dim::unknown(), Dim::unknown(), channels()});
  }

  std::vector<Tensor> produce(Inputs inputs, size_t /*output_count*/) const override {
    const Tensor image =
        image_to_tensor(decode_image(inputs[0].raw_data(), inputs[0].size()), {.channels = channels(),
                                                                               .bgr = format == Format::Bgr,
                                                                               .layout = ImageLayout::NHWC,
                                                                               .type = ElementType::UInt8});
    return {image.reshaped({image.shape().begin() + 1, image.shape().end()})};
  }
};

}  // namespace

void add_image_decoder_ops(Registry& registry) { registry.add<ImageDecoder>(); }

}  // namespace graphopt::ops
