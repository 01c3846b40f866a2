#include "tools/optimize/portable.h"

#include <graphopt/output_files.h>

#include "artifact/model_file.h"
#include "compile/model_interface.h"
#include "ir/clone.h"
#include "onnx/translate/translate.h"
#include "reference/backend.h"

namespace graphopt::tools {
namespace {

/// A fusion whose op the opset lacks would only be decomposed again.
PassSet portable_part(PassSet passes, int64_t opset) {
  for (const PassInfo& pass : available_passes()) {
    if (!pass.is_portable) passes.disable(pass.name);
  }
  if (opset < exporter::kOpsetOfLayerNorm) passes.disable("LayerNormFusion");
  if (opset < exporter::kOpsetOfGelu && !passes.contains("GeluApproximation"))
    passes.disable("GeluFusion").disable("FastGeluFusion");
  return passes;
}

ir::Graph with_shapes(const ir::Graph& graph, const InputShapes& shapes) {
  const compiler::Interface interface(graph);
  const std::vector<const Shape*> given = interface.bind(shapes);
  std::vector<ir::Type> types;
  for (const ir::Value* input : graph.inputs()) {
    const Shape* shape = input->type().is_tensor() ? given[types.size()] : nullptr;
    types.push_back(shape != nullptr ? ir::Type(input->type().element(), ir::to_dims(*shape))
                                     : input->type());
  }
  return ir::clone(graph, types);
}

}  // namespace

PortableModel::PortableModel(const std::string& path, const std::string& output_path,
                             const OptimizeOptions& options, Defaults defaults,
                             std::span<const std::string> other_inputs)
    : output_path_(output_path), max_file_bytes_(options.max_file_bytes) {
  if (options.opset != 0 &&
      (options.opset < exporter::kOldestOpset || options.opset > importer::kNewestOpset)) {
    fail(ErrorCode::InvalidArgument, "opset {} cannot be written; it may be {} to {}", options.opset,
         exporter::kOldestOpset, importer::kNewestOpset);
  }
  JobFiles files;
  files.add_model(path, options.session);
  for (const std::string& input : other_inputs) files.add_input(input);
  files.add_output(output_path);

  SessionOptions session = options.session;
  if (!session.frames.empty())
    fail(ErrorCode::Unsupported, "ONNX has no op for frames; a compiled file holds them");
  if (session.precision != Precision::Float32) {
    fail(ErrorCode::Unsupported, "an ONNX file keeps the model's types; a compiled file holds precision = {}",
         session.precision);
  }
  importer::Model model =
      options.fold_defaults ? artifact::ModelFile(path).import(session) : import(path, session, defaults);
  defaults_ = std::move(model.defaults);

  // An older opset than the model's own may give an attribute another meaning.
  const int64_t own = model.metadata.opsets[""];
  if (options.opset != 0 && options.opset < own)
    fail(ErrorCode::Unsupported, "the model has opset {}, and cannot be written in the older {}", own,
         options.opset);
  opset_ = std::max(own, options.opset);
  session.passes = portable_part(session.passes, opset_);
  if (!session.free_dimensions.empty()) session.passes.enable("FreeDimensionOverrideTransformer");
  if (!options.shapes.empty()) model.graph = with_shapes(model.graph, options.shapes);
  shell_ = std::move(model.shell);
  prepared_ = compiler::prepare_model(std::move(model.graph), session, *reference::make_backend());
  prepared_.imported.reset();
}

importer::Model PortableModel::import(const std::string& path, const SessionOptions& options,
                                      Defaults defaults) {
  constexpr int64_t kFirstWithPlainWeights = 4;
  const artifact::ModelFile file(path);
  importer::Model folded = file.import(options);
  if (folded.overridable.empty()) return folded;
  std::string reason = "quantizing needs their values";
  if (folded.metadata.ir_version < kFirstWithPlainWeights) {
    reason = text("IR version {} lists every weight as an input", folded.metadata.ir_version);
  } else if (defaults == Defaults::Keep) {
    try {
      return file.import(options, nullptr, [](const std::string& /*name*/) { return true; });
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported && error.code() != ErrorCode::InvalidModel) throw;
      reason = error.what();
    }
  }
  const size_t others = folded.overridable.size() - 1;
  warnings_.push_back(
      text("the written model has constants for the input {}{}, which can no longer be fed: {}",
           quote(folded.overridable[0].first), others > 0 ? text(" and {} more", others) : "", reason));
  return folded;
}

exporter::Written PortableModel::write(const ir::Graph& graph) const {
  return exporter::export_file(graph, shell_, output_path_, {opset_, max_file_bytes_, defaults_});
}

}  // namespace graphopt::tools
