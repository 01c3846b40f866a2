#include "bindings.h"

namespace graphopt::python {
namespace {

nb::object dimension(int64_t size, const std::string& name) {
  if (size >= 0) return nb::int_(size);
  return name.empty() ? nb::none() : nb::object(to_python(name));
}

nb::list dimensions_of(const TensorInfo& info) {
  nb::list dimensions;
  for (size_t axis = 0; axis < info.shape.size(); ++axis)
    dimensions.append(dimension(info.shape[axis], info.dimension_names[axis]));
  return dimensions;
}

nb::dict output_shapes_of(const ModelMetadata& metadata) {
  nb::dict shapes;
  for (const auto& [output, declared] : metadata.output_shapes) {
    nb::list dimensions;
    for (const auto& [size, name] : declared) dimensions.append(dimension(size, name));
    shapes[to_python(output)] = dimensions;
  }
  return shapes;
}

nb::dict properties_of(const ModelMetadata& metadata) {
  nb::dict properties;
  for (const auto& [key, value] : metadata.properties) properties[to_python(key)] = to_python(value);
  return properties;
}

void bind_model_facts(nb::module_& module) {
  using enum ValueKind;
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_prop_ro("name", text_of(&TensorInfo::name))
      .def_prop_ro("type", [](const TensorInfo& info) { return to_string(info.type); })
      .def_prop_ro("onnx_type", [](const TensorInfo& info) { return static_cast<int>(info.type); })
      .def_prop_ro(
          "shape",
          [](const TensorInfo& info) { return info.has_rank ? nb::object(dimensions_of(info)) : nb::none(); })
      .def_prop_ro("is_sequence",
                   [](const TensorInfo& info) {
                     return info.kind == Sequence || info.kind == OptionalSequence ||
                            info.kind == MapSequence;
                   })
      .def_prop_ro("onnx_key_type", [](const TensorInfo& info) { return static_cast<int>(info.key_type); })
      .def_prop_ro(
          "is_optional",
          [](const TensorInfo& info) { return info.kind == OptionalTensor || info.kind == OptionalSequence; })
      .def("__repr__", [](nb::handle info) {
        return nb::str("TensorInfo(name={0.name!r}, type={0.type!r}, shape={0.shape})").format(info);
      });

  nb::class_<ModelMetadata>(module, "ModelMetadata")
      .def_prop_ro("producer_name", text_of(&ModelMetadata::producer_name))
      .def_prop_ro("producer_version", text_of(&ModelMetadata::producer_version))
      .def_prop_ro("domain", text_of(&ModelMetadata::domain))
      .def_prop_ro("description", text_of(&ModelMetadata::description))
      .def_prop_ro("graph_name", text_of(&ModelMetadata::graph_name))
      .def_prop_ro("graph_description", text_of(&ModelMetadata::graph_description))
      .def_prop_ro("output_shapes", output_shapes_of)
      .def_ro("model_version", &ModelMetadata::model_version)
      .def_ro("opsets", &ModelMetadata::opsets)
      .def_prop_ro("input_names", [](const ModelMetadata& self) { return to_python(self.input_names); })
      .def_prop_ro("properties", properties_of);
}

}  // namespace

void bind_reports(nb::module_& module) {
  bind_model_facts(module);

  nb::class_<DeclinedRewrite>(module, "DeclinedRewrite")
      .def_prop_ro("node", text_of(&DeclinedRewrite::node))
      .def_prop_ro("reason", text_of(&DeclinedRewrite::reason));

  nb::class_<PassReport>(module, "PassReport")
      .def_ro("name", &PassReport::name)
      .def_ro("enabled", &PassReport::enabled)
      .def_ro("rewrites", &PassReport::rewrites)
      .def_ro("milliseconds", &PassReport::milliseconds)
      .def_ro("declined", &PassReport::declined);

  nb::class_<StepReport>(module, "StepReport")
      .def_prop_ro("op", text_of(&StepReport::op))
      .def_prop_ro("nodes", [](const StepReport& step) { return to_python(step.nodes); })
      .def_ro("kernel", &StepReport::kernel)
      .def_ro("output", &StepReport::output)
      .def_ro("algorithm", &StepReport::algorithm)
      .def_ro("milliseconds", &StepReport::milliseconds);

  nb::class_<Inspection>(module, "Inspection")
      .def_prop_ro("cache", text_of(&Inspection::cache))
      .def_ro("ops_before", &Inspection::ops_before)
      .def_ro("ops_after", &Inspection::ops_after)
      .def_ro("passes", &Inspection::passes)
      .def_prop_ro("graph", text_of(&Inspection::graph))
      .def_ro("steps", &Inspection::steps)
      .def_ro("arena_bytes", &Inspection::arena_bytes);
}

}  // namespace graphopt::python
