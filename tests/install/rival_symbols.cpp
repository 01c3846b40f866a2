// Stands for a host's own, incompatible oneDNN and protobuf: graphopt would call these if it could see them.

#include <cstdlib>

extern "C" void dnnl_engine_create() { std::abort(); }

namespace google::protobuf::internal {

struct DescriptorTable;

// NOLINTNEXTLINE(readability-identifier-naming): protobuf's name.
void AddDescriptors(const DescriptorTable* /*table*/) { std::abort(); }

}  // namespace google::protobuf::internal
