#include "ops/signal/signal.h"

#define POCKETFFT_NO_MULTITHREADING
#include <pocketfft_hdronly.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#include "ops/common/axes.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"
#include "tensor/stored_types.h"

namespace graphopt::ops {
namespace {

using Complex = std::complex<double>;

void check_parts(const Inference& inference) {
  const Dims& dims = inference.dims(0);
  if (dims.size() < 2 || (dims.back().differs_from(1) && dims.back().differs_from(2)))
    inference.reject("the last axis of {} must hold real or complex numbers", dims);
}

std::vector<Complex> read_signal(const Tensor& tensor) {
  const auto parts = read_elements<double>(tensor);
  if (tensor.shape().back() == 1) return {parts.begin(), parts.end()};
  std::vector<Complex> signal;
  for (size_t i = 0; i < parts.size(); i += 2) signal.emplace_back(parts[i], parts[i + 1]);
  return signal;
}

void write_signal(Tensor& tensor, const std::vector<Complex>& signal) {
  std::vector<double> parts;
  for (const Complex& value : signal) {
    parts.push_back(value.real());
    if (tensor.shape().back() == 2) parts.push_back(value.imag());
  }
  write_elements(tensor, parts);
}

/// Transforms each run of `length` in place.
void transform(std::vector<Complex>& rows, size_t length, bool inverse) {
  const pocketfft::stride_t strides{static_cast<ptrdiff_t>(length * sizeof(Complex)), sizeof(Complex)};
  constexpr size_t kElementsPerCheck = size_t{1} << 18;
  const size_t count = rows.size() / length;
  const size_t group = std::max<size_t>(kElementsPerCheck / length, 1);
  for (size_t first = 0; first < count; first += group) {
    check_interruption();
    Complex* const data = rows.data() + first * length;
    pocketfft::c2c({std::min(group, count - first), length}, strides, strides, {1}, !inverse, data, data,
                   inverse ? 1 / static_cast<double>(length) : 1.0);
  }
}

/// A sum of cosines, whose first two harmonics have the weights kFirst and kSecond.
template <class Self>
struct CosineWindow : Definition<Self> {
  bool periodic = true;
  ElementType output_datatype = ElementType::Float32;

  Fields fields() { return {{"periodic", periodic}, {"output_datatype", output_datatype}}; }
  static Signature describe() { return {.inputs = {kSizes}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return output_datatype; }
  void infer(Inference& inference) const override { inference.set_dims({inference.size_in(0)}); }

  /// Counted down from the peak, which is then exactly 1, and no end falls below 0. A symmetric window of one
  /// point is its peak.
  void compute(Inputs /*inputs*/, Outputs outputs) const override {
    std::vector<double> window(outputs[0].size(), 1);
    const size_t period = window.size() - (periodic ? 0 : 1);
    for (size_t i = 0; period > 0 && 2 * i <= period; ++i) {
      const double cosine =
          std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(period));
      window[i] -= Self::kFirst * (1 + cosine) + Self::kSecond * 2 * (1 - cosine * cosine);
      if (period - i < window.size()) window[period - i] = window[i];
    }
    write_elements(outputs[0], window);
  }
};

struct HannWindow : CosineWindow<HannWindow> {
  static constexpr std::string_view kName = "HannWindow";
  static constexpr double kFirst = 0.5;
  static constexpr double kSecond = 0;
};

struct HammingWindow : CosineWindow<HammingWindow> {
  static constexpr std::string_view kName = "HammingWindow";
  static constexpr double kFirst = 21.0 / 46;
  static constexpr double kSecond = 0;
};

struct BlackmanWindow : CosineWindow<BlackmanWindow> {
  static constexpr std::string_view kName = "BlackmanWindow";
  static constexpr double kFirst = 0.5;
  static constexpr double kSecond = 0.08;
};

/// Inputs: the number of bands, the transform's length, the sample rate, and the lowest and highest
/// frequency.
struct MelWeightMatrix : Definition<MelWeightMatrix> {
  static constexpr std::string_view kName = "MelWeightMatrix";
  ElementType output_datatype = ElementType::Float32;

  Fields fields() { return {{"output_datatype", output_datatype}}; }
  static Signature describe() { return {.inputs = {kSizes, kSizes, kIndices, kParameter, kParameter}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return output_datatype; }

  void infer(Inference& inference) const override {
    if (!is_floating(output_datatype) && !is_integer(output_datatype))
      inference.reject("its weights cannot be {}", output_datatype);
    inference.set_dims({inference.size_in(1).floor_divide(2) + 1, inference.size_in(0)});
  }

  /// The edges are rounded down to whole bins, and stop one step short of the highest frequency, as ONNX's
  /// tests have it.
  void compute(Inputs inputs, Outputs outputs) const override {
    const auto number = [&](size_t input) { return read_scalar<double>(inputs[input]); };
    const auto mel = [](double hertz) { return std::log10(1 + hertz / 700); };
    const double lowest = mel(number(3));
    const double step = (mel(number(4)) - lowest) / (number(0) + 2);
    const auto edge = [&, length = number(1), rate = number(2)](int64_t index) {
      const double hertz = 700 * (std::pow(10, lowest + static_cast<double>(index) * step) - 1);
      return std::floor((length + 1) * hertz / rate);
    };
    const int64_t bins = outputs[0].shape()[0];
    const int64_t bands = outputs[0].shape()[1];
    const auto within = [&](double bin) {
      return static_cast<int64_t>(std::fmin(std::fmax(bin, 0), static_cast<double>(bins)));
    };
    std::fill_n(static_cast<std::byte*>(outputs[0].mutable_raw_data()), outputs[0].byte_size(), std::byte{0});
    with_stored_type(output_datatype, [&]<class T>(T) {
      auto* weights = static_cast<T*>(outputs[0].mutable_raw_data());
      double peak = edge(0);
      double high = edge(1);
      for (int64_t band = 0; band < bands; ++band) {
        const double low = std::exchange(peak, std::exchange(high, edge(band + 2)));
        const int64_t end = within(std::fmax(high, peak + 1));
        for (int64_t bin = within(std::fmin(low, peak)); bin < end; ++bin) {
          const auto at = static_cast<double>(bin);
          const double slope = (at < peak ? at - low : high - at) / (at < peak ? peak - low : high - peak);
          weights[bin * bands + band] = convert<T>(at == peak ? 1 : at > low && at < high ? slope : 0);
        }
      }
    });
  }
};

}  // namespace

void Dft::infer(Inference& inference) const {
  check_parts(inference);
  inference.require_scalar(2);
  Dims dims = inference.dims(0);
  const auto axis = inference.has(2) ? inference.ints(2) : Ints{-2};
  if (!axis) return inference.set_unknown_dims(dims.size());
  const size_t along = resolve_axis(axis->front(), dims.size());
  if (along + 1 == dims.size()) inference.reject("the last axis holds no signal");
  const Dim length = inference.has(1) ? inference.size_in(1) : usual_length(dims[along]);
  if (length == 0) inference.reject("its length is zero");
  dims[along] = onesided && !inverse ? length.floor_divide(2) + 1 : length;
  dims.back() = onesided && inverse ? 1 : 2;
  inference.set_dims(std::move(dims));
}

void Dft::compute(Inputs inputs, Outputs outputs) const {
  const auto lines_of = [&](const Shape& shape) {
    const size_t along = resolve_axis(inputs[2] ? read_scalar<int64_t>(inputs[2]) : -2, shape.size());
    return split_at({shape.begin(), shape.end() - 1}, along);
  };
  const AxisSplit from = lines_of(inputs[0].shape());
  const AxisSplit to = lines_of(outputs[0].shape());
  const int64_t length = inputs[1] ? read_scalar<int64_t>(inputs[1]) : usual_length(from.length).value();
  const std::vector<Complex> signal = read_signal(inputs[0]);

  std::vector<Complex> rows(from.rows() * length);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    const bool is_mirrored = inverse && onesided && i % length > length / 2;
    const int64_t k = is_mirrored ? length - i % length : i % length;
    const Complex value = k < from.length ? signal[from.offset(i / length, k)] : 0;
    rows[i] = is_mirrored ? std::conj(value) : value;
  }
  transform(rows, length, inverse);
  std::vector<Complex> result(to.rows() * to.length);
  for (int64_t row = 0; row < to.rows(); ++row) {
    for (int64_t k = 0; k < to.length; ++k) result[to.offset(row, k)] = rows[row * length + k];
  }
  write_signal(outputs[0], result);
}

void Stft::infer(Inference& inference) const {
  const Dims& signal = inference.dims(0);
  // PyTorch leaves out the last axis of a real signal.
  if (signal.size() != 2) inference.require_rank(0, 3);
  if (signal.size() != 2) check_parts(inference);
  inference.require_rank(2, 1);
  const Dim frame = inference.has(3)   ? inference.size_in(3)
                    : inference.has(2) ? inference.dims(2)[0]
                                       : signal[1];
  inference.require_dims(2, {frame});
  const Dim step = inference.size_in(1);
  if (step == 0 || frame == 0 || (frame - signal[1]).at_least(1))
    inference.reject("frames of {} with a step of {} do not fit a signal of {}", frame, step, signal[1]);
  inference.set_dims({signal[0],
                      step.is_static() ? (signal[1] - frame).floor_divide(step.value()) + 1 : Dim::unknown(),
                      onesided ? frame.floor_divide(2) + 1 : frame, 2});
}

void Stft::compute(Inputs inputs, Outputs outputs) const {
  const auto [batch, length, parts] = split_at(inputs[0].shape(), 1);
  const std::vector<Complex> signal = read_signal(inputs[0].reshaped({batch, length, parts}));
  const int64_t step = read_scalar<int64_t>(inputs[1]);
  const std::vector<double> window =
      inputs[2] ? read_elements<double>(inputs[2])
                : std::vector<double>(inputs[3] ? read_scalar<int64_t>(inputs[3]) : length, 1);
  const int64_t frames = outputs[0].shape()[1];
  std::vector<Complex> rows;
  for (int64_t i = 0; i < batch * frames; ++i) {
    for (size_t k = 0; k < window.size(); ++k)
      rows.push_back(signal[i / frames * length + i % frames * step + k] * window[k]);
  }
  transform(rows, window.size(), false);
  std::vector<Complex> result;
  for (size_t first = 0; first < rows.size(); first += window.size())
    result.insert(result.end(), &rows[first], &rows[first] + outputs[0].shape()[2]);
  write_signal(outputs[0], result);
}

void add_signal_ops(Registry& registry) {
  registry.add<Dft, Stft, HannWindow, HammingWindow, BlackmanWindow, MelWeightMatrix>();
}

}  // namespace graphopt::ops
