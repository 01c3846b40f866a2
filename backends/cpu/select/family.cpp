#include "cpu/select/family.h"

#include <array>

namespace graphopt::cpu {

std::span<const KernelFamily* const> families() {
  static constexpr std::array kAll{&kElementwise,
                                   &kPooling,
                                   &kLibraryPooling,
                                   &kSum,
                                   &kSoftmax,
                                   &kLrn,
                                   &kConcat,
                                   &kInterpolation,
                                   &kTranspose,
                                   &kTransposeInRegion,
                                   &kRearrangement,
                                   &kLookup,
                                   &kLayerNorm,
                                   &kInterleave,
                                   &kRecurrent,
                                   &kBFloat16Cast,
                                   &kTypedLoop,
                                   &kExtremes,
                                   &kAttention,
                                   &kEmbedding,
                                   &kAnyInf,
                                   &kQuantizing,
                                   &kQuantizedElements,
                                   &kQuantizedPooling,
                                   &kFrame};
  return kAll;
}

}  // namespace graphopt::cpu
