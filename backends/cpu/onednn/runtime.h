#pragma once

#include <dnnl.hpp>
#include <dnnl_threadpool_iface.hpp>
#include <functional>

#include "ir/type.h"
#include "threading/workers.h"

namespace graphopt::cpu::onednn {

using Descriptor = dnnl::memory::desc;

const dnnl::engine& engine();

/// oneDNN fixes a primitive's thread count when it is described, from a setting of the describing thread.
/// Returns attributes for a primitive that runs on `workers` and takes its scratch memory from the caller.
dnnl::primitive_attr begin_primitive(Workers workers);

/// Whether oneDNN may use that instruction set: the processor has it, and ONEDNN_MAX_CPU_ISA allows it.
bool may_use(dnnl::cpu_isa instructions);

/// True for float32. True for bfloat16 from AVX-512 on, where oneDNN emulates it if it must.
bool computes_in(ElementType element);

/// Layouts other than the plain one need a rank from 3 to 5.
Descriptor describe(const ir::Type& type);
Descriptor describe_plain(const Shape& shape, ElementType element = ElementType::Float32);

/// The same memory with `rank` dimensions: leading ones are added, or leading dimensions merged.
ir::Type at_rank(const ir::Type& type, size_t rank);

/// A oneDNN stream whose work goes to our thread pool. One thread at a time may use it.
class Stream final : private dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit Stream(Workers workers);

  dnnl_stream_t get() const { return stream_.get(); }

 private:
  int get_num_threads() const override { return workers_.threads(); }
  bool get_in_parallel() const override { return Workers::in_task(); }
  uint64_t get_flags() const override { return 0; }
#if DNNL_VERSION_MAJOR > 3 || DNNL_VERSION_MINOR >= 11
  void wait() override {}
#endif
  void parallel_for(int count, const std::function<void(int, int)>& task) override;

  Workers workers_;
  dnnl::stream stream_;
};

/// Converts a tensor between two memory formats immediately.
void reorder(const Descriptor& from, const void* source, const Descriptor& to, void* destination,
             Workers workers);

}  // namespace graphopt::cpu::onednn
