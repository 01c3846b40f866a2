#pragma once

#include <graphopt/printable.h>
#include <graphopt/session.h>
#include <graphopt/tensor.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace graphopt::cli {

/// Keeps empty parts, so the result is never empty.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// As printable(), but keeps line breaks.
std::string printable_lines(std::string_view text);

/// Writes "graphopt: MESSAGE" to standard error.
void print_error(std::string_view message) noexcept;

void print_warnings(const std::vector<std::string>& warnings);

/// "1 step", "2 steps".
std::string counted(size_t count, std::string_view noun);

/// "float32[1,3,224,224]".
std::string describe(const Tensor& tensor);

/// "float32[batch,3,?,?]"; without a rank, "float32[...]".
std::string describe(const TensorInfo& info);

/// "512 B", "12.1 MiB".
std::string describe_bytes(size_t bytes);

/// "0.042 ms", "12.35 ms".
std::string describe_milliseconds(double milliseconds);

/// "12.5%" for 1 of 8.
std::string describe_share(double part, double whole);

}  // namespace graphopt::cli
