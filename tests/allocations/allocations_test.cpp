#include <dlfcn.h>
#include <execinfo.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <new>

#include "common/frames.h"
#include "common/networks.h"
#include "runtime/frame_inputs.h"
#include "support/elements.h"

// This replaces operator new, and so has a program of its own. Our other allocations, of tensors and arenas,
// each come with one of those for their handle.

namespace {

std::atomic<bool> is_counting = false;
std::atomic<size_t> own_allocations = 0;

/// The whole stack counts, as the loader may bind oneDNN to our copy of a standard container's code.
bool is_within_onednn() {
  std::array<void*, 32> stack{};
  const std::span frames(stack.data(), ::backtrace(stack.data(), stack.size()));
  return std::ranges::any_of(frames, [](const void* frame) {
    Dl_info place{};
    return ::dladdr(frame, &place) != 0 &&
           std::string_view(place.dli_fname).find("libdnnl") != std::string_view::npos;
  });
}

void* allocate(size_t size, size_t alignment) {
  if (is_counting && !is_within_onednn()) ++own_allocations;
  void* memory = nullptr;
  if (::posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
[[gnu::noinline]] void* operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<size_t>(alignment));
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace graphopt::test {
namespace {

size_t allocations_in(FunctionRef<void()> body) {
  own_allocations = 0;
  is_counting = true;
  body();
  is_counting = false;
  return own_allocations;
}

class StrictNetwork : public testing::TestWithParam<const char*> {
 protected:
  static ir::Graph load() { return load_network(GetParam(), {1, 3, 64, 96}); }
};

TEST_P(StrictNetwork, AllocatesNothingFromItsFirstRunOn) {
  const std::vector<FrameInput> frames{
      {{PixelFormat::Nv12, 72, 128, 160}, {.resize = ResizeMode::Letterbox}}};
  const auto program = compile(runtime::with_frame_inputs(load(), frames),
                               {.threads = 2, .strict = true, .check_finite = true});
  Random random(1);
  const NamedTensors inputs{{program->interface().inputs()[0].name, random_frame(frames[0].format, random)}};
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : program->interface().outputs())
    outputs.emplace_back(output.type, output.shape);

  for (int run = 0; run < 3; ++run)
    EXPECT_EQ(allocations_in([&] { program->run(inputs, outputs); }), 0) << run;
  EXPECT_GT(allocations_in([&] { program->run(inputs); }), 0) << "new outputs must be seen";
}

TEST_P(StrictNetwork, ForgetsAFrameOfNan) {
  const ir::Graph network = load();
  const auto program = compile(network, {.threads = 2, .strict = true});
  const NamedTensors clean = random_inputs(network);
  const Tensor before = program->run(clean)[0];
  Tensor poison = clean[0].second.clone();
  std::fill_n(poison.data<float>(), poison.size(), NAN);
  program->run({{clean[0].first, poison}});
  EXPECT_TRUE(identical(program->run(clean)[0], before));
}

INSTANTIATE_TEST_SUITE_P(, StrictNetwork,
                         testing::Values("yolov8n", "googlenet", "resnet50", "resnet18", "efficientnet_b0",
                                         "mobilenet_v2"),
                         [](const auto& instance) { return std::string(instance.param); });

}  // namespace
}  // namespace graphopt::test
