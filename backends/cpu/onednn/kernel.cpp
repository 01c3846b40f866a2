#include "cpu/onednn/kernel.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "platform/memory.h"
#include "platform/weight_memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu::onednn {
namespace {

/// oneDNN takes addresses inside memory objects, so each concurrent run needs its own.
struct Bindings {
  explicit Bindings(Workers workers) : stream(workers) {}

  Stream stream;
  std::vector<dnnl::memory> memories;
  std::vector<dnnl_exec_arg_t> arguments;  // Of all invocations, in their order.
};

void* address_of(const Argument& argument, const KernelCall& call) {
  switch (argument.source) {
    case Argument::Source::Input:
      return const_cast<std::byte*>(call.inputs[argument.position]);
    case Argument::Source::Output:
      return call.outputs[argument.position];
    case Argument::Source::Scratch:
      return call.scratch + argument.position;
    case Argument::Source::Prepacked:
      break;
  }
  return const_cast<std::byte*>(argument.packed.get());
}

std::string key_of(Descriptor descriptor) {
  const std::vector<uint8_t> blob = descriptor.get_blob();
  return {blob.begin(), blob.end()};
}

ir::PrepackedWeight pack(const Tensor& plain, const Descriptor& stored, const Descriptor& wanted,
                         Workers workers) {
  const std::shared_ptr<std::byte> bytes = allocate_weight_bytes(wanted.get_size());
  reorder(stored, plain.raw_data(), wanted, bytes.get(), workers);
  return {bytes, wanted.get_size(), [=, type = plain.type(), shape = plain.shape()] {
            Tensor restored = Tensor::uninitialized(type, shape);
            reorder(wanted, bytes.get(), stored, restored.mutable_raw_data(), workers);
            return restored;
          }};
}

}  // namespace

bool is_reference(const dnnl::primitive_desc_base& description) {
  return std::string_view(description.impl_info_str()).starts_with("ref");
}

Argument PrimitiveKernel::scratch(int id, const Descriptor& descriptor) {
  const size_t offset = scratch_bytes_;
  scratch_bytes_ += round_up(descriptor.get_size(), kAlignment);
  return {id, descriptor, Argument::Source::Scratch, offset};
}

Argument PrimitiveKernel::weights(const Node& node, size_t index, const Descriptor& stored,
                                  const Descriptor& wanted) {
  if (stored == wanted) return Argument::input(DNNL_ARG_WEIGHTS, wanted, index);
  if (const ir::ConstantPtr& constant = node.input(index)->constant()) {
    info_.prepacked_inputs.push_back(index);
    return {DNNL_ARG_WEIGHTS, wanted, Argument::Source::Prepacked, 0,
            constant->prepacked("onednn:" + key_of(stored) + key_of(wanted),
                                [&](const Tensor& plain) { return pack(plain, stored, wanted, workers_); })};
  }
  Argument converted = scratch(DNNL_ARG_WEIGHTS, wanted);
  append_reorder(Argument::input(DNNL_ARG_SRC, stored, index), converted);
  return converted;
}

Argument PrimitiveKernel::prepacked(int id, const Node& node, size_t index, const Descriptor& descriptor,
                                    absl::FunctionRef<void(const Tensor&, std::byte*)> pack) {
  info_.prepacked_inputs.push_back(index);
  const std::string key = text("onednn:{}:{}:", node.op().name(), id) + key_of(descriptor);
  return {id, descriptor, Argument::Source::Prepacked, 0,
          node.input(index)->constant()->prepacked(key, [&](const Tensor& plain) {
            const std::shared_ptr<std::byte> bytes = allocate_bytes(descriptor.get_size());
            std::fill_n(bytes.get(), descriptor.get_size(), std::byte{0});
            pack(plain, bytes.get());
            return ir::PrepackedWeight{bytes, descriptor.get_size()};
          })};
}

void PrimitiveKernel::append(const dnnl::primitive_desc_base& description, std::vector<Argument> arguments) {
  if (const Descriptor pad = description.scratchpad_desc(); pad.get_size() > 0) {
    arguments.push_back(scratch(DNNL_ARG_SCRATCHPAD, pad));
  }
  invocations_.push_back({dnnl::primitive(description.get()), std::move(arguments)});

  info_.name += (info_.name.empty() ? "onednn:" : "+") + std::string(description.impl_info_str());
  info_.is_reference |= is_reference(description);
}

void PrimitiveKernel::append_reorder(Argument from, Argument to) {
  from.id = DNNL_ARG_SRC;
  to.id = DNNL_ARG_DST;
  append(dnnl::reorder::primitive_desc(engine(), from.descriptor, engine(), to.descriptor,
                                       begin_primitive(workers_)),
         {from, to});
}

std::optional<BoundKernel> PrimitiveKernel::bind(const Operands& /*operands*/) const {
  auto bindings = std::make_unique<Bindings>(workers_);
  for (const Invocation& invocation : invocations_) {
    for (const Argument& argument : invocation.arguments) {
      const dnnl::memory& memory = bindings->memories.emplace_back(argument.descriptor, engine(), nullptr);
      bindings->arguments.push_back({argument.id, memory.get()});
    }
  }
  BoundKernel bound = target::opaque_phase([this, bindings = std::move(bindings)](const KernelCall& call) {
    size_t next = 0;
    for (const auto& [primitive, arguments] : invocations_) {
      const dnnl_exec_arg_t* first = &bindings->arguments[next];
      for (const Argument& argument : arguments)
        bindings->memories[next++].set_data_handle(address_of(argument, call));
      dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), bindings->stream.get(),
                                                     static_cast<int>(arguments.size()), first),
                              "oneDNN could not run it");
    }
  });
  bound.scratch_bytes = scratch_bytes_;
  return bound;
}

}  // namespace graphopt::cpu::onednn
