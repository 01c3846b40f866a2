#pragma once

#include <graphopt/image.h>
#include <graphopt/options.h>
#include <graphopt/quantize.h>
#include <graphopt/selection.h>
#include <graphopt/tensor.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

// Each function reads one option's text, and throws a UsageError if it is malformed.

namespace graphopt::cli {

/// The command line is wrong, whatever the files that it names may hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sets the option of this name in available_options().
void parse_into(SessionOptions& options, std::string_view name, std::string_view text);

std::string parse_backend(std::string_view text);
Objective::Kind parse_objective(std::string_view text);
ResizeMode parse_resize_mode(std::string_view text);
Ranges parse_ranges(std::string_view text);
std::string parse_output_format(std::string_view text);

/// A whole number of at least `minimum`.
int parse_count(std::string_view text, int minimum);

/// A finite number that is not negative.
double parse_amount(std::string_view text);

/// Above 0 and at most 1.
double parse_fraction(std::string_view text);

/// One value for all channels or one for each, as in "127.5" or "1/58.4,1/57.1,1/57.4".
std::array<float, 3> parse_channel_values(std::string_view text);

/// "[NAME=]1x3x640x640". The name is empty where it is left out.
std::pair<std::string, Shape> parse_named_shape(std::string_view text);

/// "480x640": the height and the width.
std::pair<int64_t, int64_t> parse_image_size(std::string_view text);

/// "[NAME=]bgr:720x1280[:PITCH]".
FrameInput parse_frame(std::string_view text);

}  // namespace graphopt::cli
