#pragma once

#include <graphopt/tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

namespace graphopt {

/// Reads a .npy file of `size` bytes from its start onwards. `read` gives the next bytes.
Tensor read_npy(uint64_t size, absl::FunctionRef<void(void* destination, size_t count)> read);

/// The names of an .npz archive's arrays, in its order.
std::vector<std::string> npz_names(const std::string& path);

/// The array at that place in the order.
Tensor load_npz_array(const std::string& path, size_t index);

}  // namespace graphopt
