#include "tools/verify/probes.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "tensor/elements.h"

namespace graphopt::tools {
namespace {

/// A box along the last two axes, through all others. It is wider than most windows, and yet so small that a
/// deep network's results do not become equal, which would leave their order to rounding.
void clear_patch(std::vector<double>& values, const Shape& shape, std::mt19937& random) {
  const auto range_along = [&](size_t from_end, size_t longest) {
    const size_t size = shape.size() >= from_end ? shape[shape.size() - from_end] : 1;
    const size_t length = std::min((size / 2) | 1U, longest);
    // Odd, as a patch that begins and ends with a transform's tiles may come out clean.
    const size_t first = std::min<size_t>((random() % (size - length + 1)) | 1U, size - length);
    return [=](size_t& index) {
      const size_t position = index % size;
      index /= size;
      return position >= first && position < first + length;
    };
  };
  const bool is_image = shape.size() >= 4;
  const auto across = range_along(1, is_image ? 31 : 511);
  const auto down = range_along(2, 31);
  for (size_t i = 0; i < values.size(); ++i) {
    size_t index = i;
    if (across(index) && (!is_image || down(index))) values[i] = 0;
  }
}

}  // namespace

std::string_view to_string(Probe probe) {
  constexpr std::array<std::string_view, kProbes.size()> kNames{"mask", "zeros", "outlier", "nan"};
  return kNames[static_cast<size_t>(probe)];
}

Tensor probed(const Tensor& tensor, Probe probe, uint32_t seed) {
  std::vector<double> values = read_elements<double>(tensor);
  if (values.empty()) return tensor;
  std::mt19937 random(seed);
  if (probe == Probe::Mask) std::ranges::generate(values, [&] { return random() % 4 == 0 ? 0 : 1; });
  if (probe == Probe::Mask || probe == Probe::Zeros) {
    clear_patch(values, tensor.shape(), random);
  } else {
    values[random() % values.size()] = probe == Probe::NaN ? NAN : -1e7;
  }
  return make_tensor(tensor.type(), tensor.shape(), values);
}

}  // namespace graphopt::tools
