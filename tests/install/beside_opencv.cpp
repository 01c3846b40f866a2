// Runs a model on the system's OpenCV, which brings its own protobuf, and on graphopt, and compares the two.

#if __has_include(<opencv2/dnn.hpp>)
#include <graphopt/graphopt.h>

#include <opencv2/dnn.hpp>

int main(int /*argc*/, char** argv) {
  cv::Mat image(std::vector{1, 3, 640, 640}, CV_32F);
  cv::randn(image, 0, 1);
  for (int round = 0; round < 2; ++round) {
    const graphopt::Session session(argv[1]);
    auto ours = session.run({{"images", graphopt::Tensor::view(image.ptr<float>(), {1, 3, 640, 640})}})[0];
    cv::dnn::Net net = cv::dnn::readNetFromONNX(argv[1]);
    net.setInput(image);
    const cv::Mat theirs = net.forward();
    const cv::Mat same(theirs.dims, theirs.size.p, CV_32F, ours.data<float>());
    if (!(cv::norm(same, theirs, cv::NORM_L2 | cv::NORM_RELATIVE) < 2e-5)) return 1;
  }
}
#endif
