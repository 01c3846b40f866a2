#include "compile/frame_inputs.h"

#include "compile/image_input.h"
#include "compile/model_interface.h"
#include "ir/clone.h"
#include "ops/elementwise/cast.h"
#include "ops/image/read_frame.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"
#include "tensor/elements.h"

namespace graphopt::compiler {
namespace {

ir::Value* add_frame_input(ir::Graph& graph, const TensorInfo& input, const FrameInput& frame) {
  ImageOptions options = frame.image;
  if (options.height == 0) options.height = frame.format.height;
  if (options.width == 0) options.width = frame.format.width;
  ir::Value* value = graph.add_input(input.name, {ElementType::UInt8, ir::to_dims(frame.format.shape())});
  options = fitted_to(input, options);
  if (input.shape.size() == 4 && input.shape[0] != 1 && input.shape[0] != -1)
    fail(ErrorCode::Unsupported, "it is {}, but a frame is a batch of one", declared_type(input));

  const auto append = [&](ir::OpPtr op, std::vector<ir::Value*> inputs) {
    value = graph.add_node({std::move(op), std::move(inputs), 1, {{input.name, "ReadFrame"}}}).output();
  };
  append(ir::share(ops::ReadFrame::of(frame.format, options)), {value});
  if (input.type == ElementType::UInt8) {
    append(ops::Registry::instance().make("Round", {}), {value});
    append(ir::share(ops::Cast(input.type)), {value});
  }
  if (input.shape.size() == 3) append(ir::share(ops::Squeeze()), {value, graph.add_constant(make_list({0}))});
  return value;
}

}  // namespace

ir::Graph with_frame_inputs(ir::Graph graph, std::span<const FrameInput> frames) {
  if (frames.empty()) return graph;
  const Interface interface(graph);
  const std::vector<TensorInfo>& inputs = interface.inputs();
  std::vector<const FrameInput*> given(inputs.size());
  for (const FrameInput& frame : frames) {
    if (frame.name.empty() && inputs.size() != 1)
      fail(ErrorCode::InvalidArgument, "the model has {} inputs, so a frame needs the name of one",
           inputs.size());
    const size_t index = frame.name.empty() ? 0 : interface.input_index(frame.name);
    if (std::exchange(given[index], &frame) != nullptr)
      fail(ErrorCode::InvalidArgument, "the input {} has two descriptions of its frames",
           quote(inputs[index].name));
  }

  ir::Graph extended;
  ir::Copier copier(extended);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Value* input = graph.inputs()[i];
    copier.map(input, given[i] == nullptr
                          ? extended.add_input(input->name, input->type())
                          : guarded([&] { return "the frames for " + quote(input->name); },
                                    [&] { return add_frame_input(extended, inputs[i], *given[i]); }));
  }
  for (const ir::Node& node : graph.nodes())
    guarded([&] { return describe(node); }, [&] { copier.copy(node); });
  for (const auto& [name, value] : graph.outputs()) extended.add_output(name, copier.copy_of(value));
  return extended;
}

}  // namespace graphopt::compiler
