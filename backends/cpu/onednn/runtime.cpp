#include "cpu/onednn/runtime.h"

#include <array>
#include <dnnl_threadpool.hpp>

#include "ops/common/axes.h"

namespace graphopt::cpu::onednn {
namespace {

dnnl::memory::data_type data_type_of(ElementType element) {
  using enum dnnl::memory::data_type;
  switch (element) {
    case ElementType::BFloat16:
      return bf16;
    case ElementType::UInt8:
      return u8;
    case ElementType::Int8:
      return s8;
    case ElementType::Int32:
      return s32;
    default:
      return f32;
  }
}

}  // namespace

const dnnl::engine& engine() {
  static const dnnl::engine& cpu = *new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::primitive_attr begin_primitive(Workers workers) {
  dnnl::error::wrap_c_api(dnnl_threadpool_interop_set_max_concurrency(workers.threads()),
                          "cannot set oneDNN's threads");
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // An environment variable could otherwise let oneDNN compute in bf16.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

bool may_use(dnnl::cpu_isa instructions) {
  const auto wanted = static_cast<unsigned>(instructions);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & wanted) == wanted;
}

bool computes_in(ElementType element) {
  return element == ElementType::Float32 ||
         (element == ElementType::BFloat16 && may_use(dnnl::cpu_isa::avx512_core));
}

Descriptor describe_plain(const Shape& shape, ElementType element) {
  return {shape, data_type_of(element), ops::strides_of(shape)};
}

Descriptor describe(const ir::Type& type) {
  using enum dnnl::memory::format_tag;
  if (type.layout() == ir::Layout::Plain) return describe_plain(type.shape(), type.element());
  std::array tags{nwc, nhwc, ndhwc};
  if (type.layout() == ir::Layout::Blocked8) tags = {nCw8c, nChw8c, nCdhw8c};
  if (type.layout() == ir::Layout::Blocked16) tags = {nCw16c, nChw16c, nCdhw16c};
  return {type.shape(), data_type_of(type.element()), tags.at(type.rank() - 3)};
}

ir::Type at_rank(const ir::Type& type, size_t rank) {
  ir::Dims dims = type.dims();
  if (dims.size() < rank) dims.insert(dims.begin(), rank - dims.size(), 1);
  const auto kept = dims.end() - static_cast<int64_t>(rank - 1);
  ir::Dims merged{product(dims.begin(), kept)};
  merged.insert(merged.end(), kept, dims.end());
  return {type.element(), std::move(merged), type.layout()};
}

Stream::Stream(Workers workers)
    : workers_(workers), stream_(dnnl::threadpool_interop::make_stream(engine(), this)) {}

void Stream::parallel_for(int count, const std::function<void(int, int)>& task) {
  workers_.run(count, [&](size_t index) { task(static_cast<int>(index), count); });
}

void reorder(const Descriptor& from, const void* source, const Descriptor& to, void* destination,
             Workers workers) {
  dnnl::primitive_attr attributes = begin_primitive(workers);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::library);
  dnnl::memory input(from, engine(), const_cast<void*>(source));
  dnnl::memory output(to, engine(), destination);
  const Stream stream(workers);
  dnnl::reorder(input, output, attributes).execute(dnnl::stream(stream.get(), true), input, output);
}

}  // namespace graphopt::cpu::onednn
