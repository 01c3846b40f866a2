#include <graphopt/options.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/spelling.h"

namespace graphopt {
namespace {

template <class Value>
using Name = std::pair<std::string_view, Value>;

// A value's first name is the one that is written.
constexpr auto kPrecisions = std::to_array<Name<Precision>>({{"float32", Precision::Float32},
                                                             {"tf32", Precision::TF32},
                                                             {"float16", Precision::Float16},
                                                             {"bfloat16", Precision::BFloat16},
                                                             {"fp32", Precision::Float32},
                                                             {"fp16", Precision::Float16},
                                                             {"bf16", Precision::BFloat16}});

constexpr auto kReplays = std::to_array<Name<Replay>>({{"automatic", Replay::Automatic},
                                                       {"graph", Replay::Graph},
                                                       {"out-of-order", Replay::OutOfOrder},
                                                       {"in-order", Replay::InOrder}});

constexpr auto kPixelFormats = std::to_array<Name<PixelFormat>>({{"rgb", PixelFormat::Rgb},
                                                                 {"bgr", PixelFormat::Bgr},
                                                                 {"grey", PixelFormat::Grey},
                                                                 {"nv12", PixelFormat::Nv12},
                                                                 {"nv12-bt709", PixelFormat::Nv12Bt709},
                                                                 {"nv12-full", PixelFormat::Nv12Full},
                                                                 {"gray", PixelFormat::Grey}});

constexpr auto kResizeModes = std::to_array<Name<ResizeMode>>({{"stretch", ResizeMode::Stretch},
                                                               {"letterbox", ResizeMode::Letterbox},
                                                               {"crop", ResizeMode::CenterCrop}});

template <class Value, size_t kCount>
std::string_view name_in(const std::array<Name<Value>, kCount>& names, Value value) {
  const auto found = std::ranges::find(names, value, &Name<Value>::second);
  return found != names.end() ? found->first : "unknown";
}

template <class Value, size_t kCount>
Value value_in(const std::array<Name<Value>, kCount>& names, std::string_view wanted) {
  for (const auto& [name, value] : names) {
    if (equal_ignoring_case(name, wanted)) return value;
  }
  fail(ErrorCode::InvalidArgument, "expected one of {}, not {}",
       join(names, ", ", [](const Name<Value>& name) { return name.first; }), quote(wanted));
}

}  // namespace

std::string_view to_string(Precision precision) { return name_in(kPrecisions, precision); }
std::string_view to_string(Replay replay) { return name_in(kReplays, replay); }
std::string_view to_string(PixelFormat format) { return name_in(kPixelFormats, format); }
std::string_view to_string(ResizeMode mode) { return name_in(kResizeModes, mode); }

PixelFormat pixel_format_named(std::string_view name) { return value_in(kPixelFormats, name); }
ResizeMode resize_mode_named(std::string_view name) { return value_in(kResizeModes, name); }
Precision precision_named(std::string_view name) { return value_in(kPrecisions, name); }
Replay replay_named(std::string_view name) { return value_in(kReplays, name); }

}  // namespace graphopt
