#include "compile/model_interface.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "base/fail.h"
#include "ir/names.h"
#include "ops/image/read_frame.h"
#include "tensor/sizes.h"

namespace graphopt::compiler {
namespace {

void check_shape(const TensorInfo& info, const Shape& shape) {
  const auto fits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  if (info.has_rank && !std::ranges::equal(info.shape, shape, fits)) {
    fail(ErrorCode::InvalidInput, "the input {} has the shape {}, but the model takes {}", quote(info.name),
         shape, declared_type(info));
  }
  const std::string_view fault = shape.size() > ir::kMaxRank ? "has too many dimensions" : shape_fault(shape);
  if (!fault.empty())
    fail(ErrorCode::InvalidInput, "the shape {} for the input {} {}", shape, quote(info.name), fault);
}

void check_map(const TensorInfo& info, const MapValue& map) {
  const size_t rank = info.kind == ValueKind::Map ? 1 : 2;
  if (!map.keys || !map.values || map.keys.type() != info.key_type || map.values.type() != info.type) {
    fail(ErrorCode::InvalidInput, "the input {} maps {} to {}, but the model takes {}", quote(info.name),
         map.keys.type(), map.values.type(), declared_type(info));
  }
  if (map.values.shape().size() != rank || map.keys.shape() != Shape{map.values.shape().back()}) {
    fail(ErrorCode::InvalidInput, "the input {} has keys of the shape {}, but values of the shape {}",
         quote(info.name), map.keys.shape(), map.values.shape());
  }
}

void check_value(const TensorInfo& info, const AnyValue& value) {
  const ir::Type type = ir::Type::without_rank(info.type, info.kind);
  if (!value.has_value()) {
    if (!type.is_optional())
      fail(ErrorCode::InvalidInput, "the input {}, {}, is missing", quote(info.name), declared_type(info));
  } else if (value.is_sequence() != type.holds_sequence() || value.is_map() != type.holds_maps()) {
    fail(ErrorCode::InvalidInput, "the input {} is a {}, but the model takes {}", quote(info.name),
         value.is_sequence() ? "sequence"
         : value.is_map()    ? "map"
                             : "tensor",
         declared_type(info));
  } else if (value.is_map()) {
    check_map(info, value.map());
  } else if (value.is_sequence()) {
    for (const Tensor& tensor : value.sequence()) check_tensor(info, tensor);
  } else {
    check_tensor(info, value.tensor());
  }
}

void add_extent(const Tensor& tensor, size_t number, std::vector<Interface::Extent>& extents) {
  if (tensor.size() == 0) return;
  const auto begin = reinterpret_cast<uintptr_t>(tensor.raw_data());
  const bool is_handle = tensor.device().kind == Device::Kind::OpenCl;
  extents.push_back({tensor.device(), begin, begin + (is_handle ? 1 : tensor.byte_size()), number});
}

/// The numbers of two that overlap, of which the second is the higher and an output.
std::optional<std::pair<size_t, size_t>> find_overlap(std::span<Interface::Extent> extents, size_t inputs) {
  std::ranges::sort(extents, {}, [](const Interface::Extent& extent) {
    return std::tuple(extent.device.kind, extent.device.index, extent.begin, extent.number);
  });
  // Until an overlap is found, no earlier extent but the one that ends last can be the first to have one.
  const Interface::Extent* furthest = nullptr;
  for (const Interface::Extent& extent : extents) {
    const bool overlaps =
        furthest != nullptr && furthest->device == extent.device && extent.begin < furthest->end;
    if (overlaps && std::max(furthest->number, extent.number) >= inputs)
      return std::minmax(furthest->number, extent.number);
    if (!overlaps || extent.end > furthest->end) furthest = &extent;
  }
  return std::nullopt;
}

}  // namespace

void check_tensor(const TensorInfo& info, const Tensor& tensor) {
  if (!tensor) fail(ErrorCode::InvalidInput, "the input {} is an empty handle", quote(info.name));
  if (info.frame && (tensor.type() != info.type || tensor.shape() != info.shape)) {
    fail(ErrorCode::InvalidInput,
         "the input {} is {}, but it takes {} frames as {}, which FrameFormat::view() gives",
         quote(info.name), ir::Type::of(tensor), info.frame->format.pixels, declared_type(info));
  }
  if (tensor.type() != info.type) {
    fail(ErrorCode::InvalidInput,
         "the input {0} is {1}, but the model takes {2}; convert it first (in NumPy: .astype(\"{2}\"))",
         quote(info.name), tensor.type(), info.type);
  }
  check_shape(info, tensor.shape());
}

TensorInfo info_of(const std::string& name, const ir::Type& type) {
  TensorInfo info{name, type.element(), type.has_rank()};
  info.kind = type.kind();
  info.key_type = type.key();
  for (const ir::Dim& dim : type.dims()) {
    info.shape.push_back(dim.is_static() ? dim.value() : -1);
    info.dimension_names.push_back(dim.name());
  }
  return info;
}

std::string declared_type(const TensorInfo& info) {
  if (info.kind != ValueKind::Tensor) return to_string(ir::Type::map(info.key_type, info.type, info.kind));
  std::vector<std::string> dims;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const std::string& name = info.dimension_names[axis];
    dims.push_back(info.shape[axis] >= 0 ? std::to_string(info.shape[axis])
                   : name.empty()        ? "?"
                                         : ir::symbol_text(name));
  }
  return text("{}[{}]", info.type, info.has_rank ? join(dims, ",") : "*");
}

Interface::Interface(const ir::Graph& graph, const std::map<std::string, int64_t>& pinned) {
  for (const ir::Value* input : graph.inputs()) {
    input_numbers_.emplace(input->name, inputs_.size());
    TensorInfo& info = inputs_.emplace_back(info_of(input->name, input->type()));
    for (size_t axis = 0; axis < info.shape.size(); ++axis) {
      const auto size = pinned.find(info.dimension_names[axis]);
      if (size == pinned.end()) continue;
      info.shape[axis] = size->second;
      info.dimension_names[axis].clear();
    }
    for (const ir::Use& use : input->uses()) {
      const auto* read = use.node->op().as<ops::ReadFrame>();
      if (read != nullptr && input->type().is_static()) info.frame = read->info();
    }
  }
  for (const ir::Output& output : graph.outputs())
    outputs_.push_back(info_of(output.name, output.value->type()));
}

size_t Interface::input_index(const std::string& name) const {
  const auto found = input_numbers_.find(name);
  if (found == input_numbers_.end()) {
    const std::string names = join(inputs_, ", ", [](const TensorInfo& info) { return quote(info.name); });
    fail(ErrorCode::InvalidInput, "the model has no input {}; it takes {}", quote(name),
         names.empty() ? "none" : names);
  }
  return found->second;
}

void Interface::bind(const NamedTensors& given, std::vector<const Tensor*>& ordered) const {
  ordered.assign(inputs_.size(), nullptr);
  for (const auto& [name, tensor] : given) {
    const size_t index = input_index(name);
    if (ordered[index] != nullptr) fail(ErrorCode::InvalidInput, "the input {} is given twice", quote(name));
    check_tensor(inputs_[index], tensor);
    ordered[index] = &tensor;
  }
  if (const auto absent = std::ranges::find(ordered, nullptr); absent != ordered.end()) {
    const TensorInfo& info = inputs_[absent - ordered.begin()];
    fail(ErrorCode::InvalidInput, "the input {}, {}, is missing", quote(info.name), declared_type(info));
  }
}

std::vector<AnyValue> Interface::bind(const NamedValues& given) const {
  std::vector<AnyValue> ordered(inputs_.size());
  for (const auto& [name, value] : given) {
    if (std::exchange(ordered[input_index(name)], value).has_value())
      fail(ErrorCode::InvalidInput, "the input {} is given twice", quote(name));
  }
  for (size_t i = 0; i < ordered.size(); ++i) check_value(inputs_[i], ordered[i]);
  return ordered;
}

void Interface::require_tensors() const {
  for (const auto* infos : {&inputs_, &outputs_}) {
    for (const TensorInfo& info : *infos) {
      if (info.kind != ValueKind::Tensor)
        fail(ErrorCode::InvalidArgument, "{} is {}, so the model needs run_values()", quote(info.name),
             declared_type(info));
    }
  }
}

std::vector<const Shape*> Interface::bind(const InputShapes& given) const {
  std::vector<const Shape*> ordered;
  ordered.reserve(inputs_.size());
  for (const TensorInfo& info : inputs_) {
    const bool is_fixed = info.has_rank && std::ranges::count(info.shape, -1) == 0;
    ordered.push_back(is_fixed || info.kind != ValueKind::Tensor ? &info.shape : nullptr);
  }
  for (const auto& [name, shape] : given) {
    const size_t index = input_index(name);
    check_shape(inputs_[index], shape);
    ordered[index] = &shape;
  }
  return ordered;
}

std::vector<const Shape*> Interface::bind_all(const InputShapes& given) const {
  std::vector<const Shape*> ordered = bind(given);
  if (const auto absent = std::ranges::find(ordered, nullptr); absent != ordered.end()) {
    const TensorInfo& info = inputs_[absent - ordered.begin()];
    fail(ErrorCode::InvalidInput, "the input {} is {}, so its shape must be given", quote(info.name),
         declared_type(info));
  }
  return ordered;
}

void Interface::check_each(std::span<const Tensor* const> inputs, std::span<const Tensor> outputs,
                           absl::FunctionRef<void(const Tensor&)> check) const {
  for (size_t i = 0; i < inputs.size(); ++i)
    guarded([&] { return "the input " + quote(inputs_[i].name); }, [&] { check(*inputs[i]); });
  for (size_t i = 0; i < outputs.size(); ++i)
    guarded([&] { return "the tensor for the output " + quote(outputs_[i].name); },
            [&] { check(outputs[i]); });
}

void Interface::check_writable(std::span<const Tensor> outputs, std::span<const Tensor* const> inputs,
                               std::vector<Extent>& extents) const {
  if (outputs.size() != outputs_.size()) {
    fail(ErrorCode::InvalidInput, "the model has {} outputs, but {} tensors are given for them",
         outputs_.size(), outputs.size());
  }
  const auto refuse = [&](size_t output, std::string_view fault) {
    fail(ErrorCode::InvalidInput, "the tensor for the output {} {}", quote(outputs_[output].name), fault);
  };
  extents.clear();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].is_read_only()) refuse(i, "is read-only");
    add_extent(outputs[i], inputs.size() + i, extents);
  }
  if (extents.empty()) return;
  for (size_t i = 0; i < inputs.size(); ++i) add_extent(*inputs[i], i, extents);
  if (const auto numbers = find_overlap(extents, inputs.size())) {
    const auto [other, output] = *numbers;
    refuse(output - inputs.size(),
           other < inputs.size() ? "overlaps the input " + quote(inputs_[other].name)
                                 : "overlaps the output " + quote(outputs_[other - inputs.size()].name));
  }
}

InputShapes shapes_of(const NamedTensors& inputs) {
  InputShapes shapes;
  for (const auto& [name, tensor] : inputs) shapes[name] = tensor ? tensor.shape() : Shape();
  return shapes;
}

}  // namespace graphopt::compiler
