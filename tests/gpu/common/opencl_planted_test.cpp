#include "backend_test.h"
#include "gpu/opencl/driver.h"

namespace graphopt::gpu {
namespace {

// Run under Oclgrind alone, whose two reports show that a clean run of the real kernels means something.
TEST(DISABLED_Planted, KernelRacesAndReadsOutOfBounds) {
  const auto driver = opencl::open_driver(0, {});
  const DeviceKernelPtr kernel = driver
                                     ->compile(R"(kernel void faulty(global int* x, ulong offset) {
                                                x[0] = x[get_global_id(0) + 1] + get_global_id(0);
                                              })")
                                     ->kernel("faulty", {.group_size = {4, 1, 1}}, {});
  const Memory memory = driver->allocate(4 * sizeof(int32_t), Access::Update);
  const auto queue = driver->make_queue();
  const Command command{kernel.get(), {{{memory.get()}, Access::Update}}};
  const auto recording = queue->record({&command, 1});
  recording->replay();
  EXPECT_NO_THROW(queue->finish());
}

}  // namespace
}  // namespace graphopt::gpu
