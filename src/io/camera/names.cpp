#include <graphopt/frame.h>
#include <graphopt/image.h>

#include "base/enum_names.h"

namespace graphopt {
namespace {

constexpr auto kPixelFormats = std::to_array<EnumName<PixelFormat>>({{"rgb", PixelFormat::Rgb},
                                                                     {"bgr", PixelFormat::Bgr},
                                                                     {"grey", PixelFormat::Grey},
                                                                     {"nv12", PixelFormat::Nv12},
                                                                     {"nv12-bt709", PixelFormat::Nv12Bt709},
                                                                     {"nv12-full", PixelFormat::Nv12Full},
                                                                     {"gray", PixelFormat::Grey}});

constexpr auto kResizeModes = std::to_array<EnumName<ResizeMode>>({{"stretch", ResizeMode::Stretch},
                                                                   {"letterbox", ResizeMode::Letterbox},
                                                                   {"crop", ResizeMode::CenterCrop}});

}  // namespace

std::string_view to_string(PixelFormat format) { return name_in(kPixelFormats, format); }
std::string_view to_string(ResizeMode mode) { return name_in(kResizeModes, mode); }

PixelFormat pixel_format_named(std::string_view name) { return value_in(kPixelFormats, name); }
ResizeMode resize_mode_named(std::string_view name) { return value_in(kResizeModes, name); }

}  // namespace graphopt
