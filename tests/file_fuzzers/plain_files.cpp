#include <graphopt/options.h>
#include <graphopt/output_files.h>
#include <graphopt/tensor_files.h>

#include <stdexcept>

#include "common/graphs.h"
#include "file_fuzzers/target.h"
#include "platform/file.h"
#include "platform/memory.h"
#include "tensor/elements.h"

// What is read must also come back the same after it is written.

namespace graphopt::fuzz {
namespace {

std::string as_npy(const Tensor& tensor) {
  save_npy(scratch("saved.npy"), tensor);
  return read_file(scratch("saved.npy"));
}

Tensor from_npy(std::string_view bytes) {
  write_file(scratch("given.npy"), {bytes});
  return load_npy(scratch("given.npy"));
}

void read_npy(std::string_view bytes) {
  const ScopedMemoryLimit limit(size_t{16} << 20);
  const Tensor tensor = from_npy(bytes);
  if (!identical(from_npy(as_npy(tensor)), tensor)) throw std::logic_error("the tensor came back changed");
}

std::vector<std::string> npy_seeds() {
  using enum ElementType;
  test::Random random(1);
  std::vector<std::string> seeds;
  for (const ElementType type : {Float32, Float16, Float64, Int64, UInt8, Bool}) {
    for (const Shape& shape : {Shape{}, {0}, {5}, {2, 3, 2}})
      seeds.push_back(as_npy(test::random_tensor(type, shape, random)));
  }
  std::string& fortran = seeds.emplace_back(seeds[3]);
  fortran.replace(fortran.find("False"), 5, "True ");
  return seeds;
}

std::string as_toml(const SessionOptions& options) {
  options.save(scratch("saved.toml"));
  return read_file(scratch("saved.toml"));
}

SessionOptions from_toml(std::string_view bytes) {
  write_file(scratch("given.toml"), {bytes});
  return SessionOptions().load(scratch("given.toml"));
}

void read_options(std::string_view bytes) {
  const std::string saved = as_toml(from_toml(bytes));
  if (as_toml(from_toml(saved)) != saved) throw std::logic_error("the options came back changed");

  const SessionOptions other{.threads = 3, .passes = PassSet::none(), .free_dimensions = {{"n", 2}}};
  write_file(scratch("updated.toml"), {bytes});
  update_options_file(scratch("updated.toml"), other);
  if (as_toml(SessionOptions().load(scratch("updated.toml"))) != as_toml(other))
    throw std::logic_error("an update left other options");
}

std::vector<std::string> options_seeds() {
  return {as_toml({}),
          as_toml({.backend = "cuda:1",
                   .threads = 4,
                   .passes = PassSet::preset("quick"),
                   .precision = Precision::Float16,
                   .forced_algorithm = "direct",
                   .forbidden_algorithms = {"fft"},
                   .free_dimensions = {{"batch", 1}, {"a \"b\"", 7}},
                   .tuned = {"a processor", 4, {{"Conv(float32[1,8,4,4])", "direct", "nhwc", 0.5, 12.5}}},
                   .frames = {{{PixelFormat::Nv12, 72, 128, 160}, {.resize = ResizeMode::Letterbox}, "x"}}})};
}

}  // namespace

constexpr Target kNpy{"npy", read_npy, npy_seeds};
constexpr Target kOptionsFile{"options_file", read_options, options_seeds};

}  // namespace graphopt::fuzz
