#pragma once

#include <cudnn_graph.h>

#include <cstddef>
#include <cstring>
#include <map>
#include <vector>

#include "machine.h"

namespace graphopt::test::doubles {

struct CudnnDescriptor {
  using Name = cudnnBackendAttributeName_t;

  cudnnBackendDescriptorType_t type;
  bool is_finalized = false;
  bool has_run = false;
  std::map<Name, std::vector<std::byte>> attributes;

  bool has(Name name) const { return attributes.contains(name); }

  template <class T>
  std::vector<T> all(Name name) const {
    const std::vector<std::byte>& bytes = attributes.at(name);
    std::vector<T> values(bytes.size() /
                          sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
    std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
    return values;
  }

  template <class T>
  T one(Name name) const {
    return all<T>(name).at(0);
  }

  const CudnnDescriptor& part(Name name) const { return *one<CudnnDescriptor*>(name); }
};

/// Checks a graph of a convolution and pointwise steps, and gives the work that its descriptors call for.
/// Empty if they break a rule.
Work interpret(const Call& call, const CudnnDescriptor& graph, const CudnnDescriptor& variant_pack,
               bool is_tf32, bool keeps_nan);

}  // namespace graphopt::test::doubles
