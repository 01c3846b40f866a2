// Frames in, YOLOv8, suppression, and a picture with boxes out:  detect yolov8n.onnx photo.jpg boxes.ppm

#include <graphopt/graphopt.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#if __has_include(<opencv2/core.hpp>)
#include <opencv2/core.hpp>

// An OpenCV image, or a region of one, needs no copy: its step is the pitch.
graphopt::FrameFormat format_of(const cv::Mat& image) {
  CV_Assert(image.type() == CV_8UC3);
  return {graphopt::PixelFormat::Bgr, image.rows, image.cols, static_cast<int64_t>(image.step[0])};
}

graphopt::Tensor frame_of(const cv::Mat& image) {
  return format_of(image).view(image.data, image.dataend - image.data);
}
#endif

namespace {

struct Box {
  float left, top, right, bottom;  // In the frame's pixels.
  float score;
  int64_t label;
};

float area(const Box& box) {
  return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F);
}

float overlap(const Box& a, const Box& b) {
  const float shared = area({std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                             std::min(a.bottom, b.bottom), 0, 0});
  return shared / (area(a) + area(b) - shared);
}

/// Of boxes with one label that overlap much, the best stays.
std::vector<Box> suppress(std::vector<Box> boxes) {
  std::sort(boxes.begin(), boxes.end(), [](const Box& a, const Box& b) { return a.score > b.score; });
  std::vector<Box> kept;
  for (const Box& box : boxes) {
    const auto covers = [&](const Box& better) {
      return better.label == box.label && overlap(better, box) > 0.45F;
    };
    if (std::none_of(kept.begin(), kept.end(), covers)) kept.push_back(box);
  }
  return kept;
}

graphopt::SessionOptions options_for(const graphopt::FrameFormat& format) {
  graphopt::FrameInput frames;
  frames.format = format;
  frames.image.resize = graphopt::ResizeMode::Letterbox;
  frames.image.height = frames.image.width = 640;  // Where the model leaves its size free.
  graphopt::SessionOptions options;
  options.frames = {frames};
  options.strict = true;
  return options;
}

class Detector {
 public:
  Detector(const std::string& model, const graphopt::FrameFormat& format)
      : session_(model, options_for(format)),
        shape_(session_.outputs().at(0).shape),
        scores_(shape_.at(1) * shape_.at(2)),
        outputs_{graphopt::Tensor::view(scores_, shape_)} {}

  /// The output is [1, 4 + labels, anchors]: each anchor's centre and size, and then a score for each label.
  std::vector<Box> detect(const graphopt::Tensor& frame) {
    const graphopt::TensorInfo& input = session_.inputs()[0];
    session_.run({{input.name, frame}}, outputs_);

    const graphopt::ImagePlacement place = input.frame->placement;
    const float zoom = static_cast<float>(input.frame->format.width) / place.width;
    std::vector<Box> boxes;
    for (int64_t anchor = 0; anchor < shape_[2]; ++anchor) {
      const auto row = [&](int64_t number) { return scores_[number * shape_[2] + anchor]; };
      int64_t best = 4;
      for (int64_t other = 5; other < shape_[1]; ++other) best = row(other) > row(best) ? other : best;
      if (row(best) < 0.25F) continue;
      const float left = (row(0) - row(2) / 2 - place.left) * zoom;
      const float top = (row(1) - row(3) / 2 - place.top) * zoom;
      boxes.push_back({left, top, left + row(2) * zoom, top + row(3) * zoom, row(best), best - 4});
    }
    return suppress(std::move(boxes));
  }

 private:
  graphopt::Session session_;
  graphopt::Shape shape_;
  std::vector<float> scores_;  // Ours; every run writes straight into it.
  std::vector<graphopt::Tensor> outputs_;
};

void draw(const Box& box, graphopt::Tensor& picture) {
  const int64_t height = picture.shape()[0];
  const int64_t width = picture.shape()[1];
  const auto inside = [](float place, int64_t size) {
    return std::clamp<int64_t>(std::lround(place), 0, size - 1);
  };
  const int64_t left = inside(box.left, width);
  const int64_t right = inside(box.right, width);
  const int64_t top = inside(box.top, height);
  const int64_t bottom = inside(box.bottom, height);
  const uint8_t green[] = {0, 255, 0};
  for (int64_t y = top; y <= bottom; ++y) {
    for (int64_t x = left; x <= right; ++x) {
      if (std::min({x - left, right - x, y - top, bottom - y}) < 2)
        std::copy_n(green, 3, picture.data<uint8_t>() + 3 * (y * width + x));
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "usage: detect MODEL PHOTO OUTPUT.ppm\n";
    return 2;
  }
  // A photo stands in for the camera.
  const graphopt::Tensor photo = graphopt::load_image(argv[2]);
  const graphopt::FrameFormat format{graphopt::PixelFormat::Rgb, photo.shape()[0], photo.shape()[1]};
  graphopt::ImageOptions as_bytes;  // The photo may be grey, or have 16 bits.
  as_bytes.layout = graphopt::ImageLayout::NHWC;
  as_bytes.type = graphopt::ElementType::UInt8;
  graphopt::Tensor picture = graphopt::image_to_tensor(photo, as_bytes).reshaped(format.shape());
  Detector detector(argv[1], format);

  for (const Box& box : detector.detect(format.view(picture.raw_data(), picture.byte_size()))) {
    std::cout << box.label << ' ' << box.score << ' ' << box.left << ' ' << box.top << ' ' << box.right << ' '
              << box.bottom << '\n';
    draw(box, picture);
  }
  std::ofstream file(argv[3], std::ios::binary);
  file << "P6\n" << format.width << ' ' << format.height << "\n255\n";
  file.write(static_cast<const char*>(picture.raw_data()), static_cast<std::streamsize>(picture.byte_size()));
  if (file.flush()) return 0;
  std::cerr << "cannot write " << argv[3] << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
