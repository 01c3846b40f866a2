#include <graphopt/image.h>
#include <graphopt/tensor_files.h>

#include <fstream>

#include "file_fuzzers/target.h"
#include "platform/memory.h"

// What graphopt reads but does not write. The seeds are noise that Pillow, tifffile and NumPy saved.

namespace graphopt::fuzz {
namespace {

constexpr std::string_view kSeeds = "file_fuzzers/seeds";
constexpr size_t kMemoryLimit = size_t{4} << 20;

void read_image(std::string_view bytes) {
  const ScopedMemoryLimit limit(kMemoryLimit);
  image_to_tensor(decode_image(bytes.data(), bytes.size()), {.height = 4, .width = 4});
}

std::vector<std::string> image_seeds() {
  std::vector<std::string> seeds;
  for (const char* extension : {".bmp", ".jpg", ".png", ".tif", ".webp"}) {
    for (std::string& seed : files_in(kSeeds, extension)) seeds.push_back(std::move(seed));
  }
  return seeds;
}

void read_npz(std::string_view bytes) {
  const ScopedMemoryLimit limit(kMemoryLimit);
  std::ofstream(scratch("given.npz"), std::ios::binary) << bytes;  // write_file() would wait for the disk.
  load_npz(scratch("given.npz"));
}

std::vector<std::string> npz_seeds() { return files_in(kSeeds, ".npz"); }

}  // namespace

constexpr Target kImage{"image", read_image, image_seeds};
constexpr Target kNpz{"npz", read_npz, npz_seeds};

}  // namespace graphopt::fuzz
