#include "provider.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "part.h"
#include "partition.h"

namespace graphopt::ort_provider {
namespace {

constexpr std::string_view kOptionPrefix = "ep.graphoptexecutionprovider.";
constexpr const char* kAllowSpinning = "session.intra_op.allow_spinning";

/// The place of each of the session's tensors among the fused node's.
std::vector<size_t> places_among(const std::vector<Ort::ConstValueInfo>& values,
                                 const std::vector<TensorInfo>& tensors) {
  std::map<std::string, size_t> by_name;
  for (size_t i = 0; i < values.size(); ++i) by_name[values[i].GetName()] = i;
  std::vector<size_t> places;
  places.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) places.push_back(by_name.at(tensor.name));
  return places;
}

/// Runs one part, for any number of threads at once.
class FusedKernel : public OrtNodeComputeInfo {
 public:
  FusedKernel(Session session, const Ort::ConstNode& node)
      : OrtNodeComputeInfo{},
        session_(std::move(session)),
        inputs_(places_among(node.GetInputs(), session_.inputs())),
        outputs_(places_among(node.GetOutputs(), session_.outputs())) {
    ort_version_supported = kApiVersion;
    CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) noexcept -> OrtStatus* {
      *state = self;
      return nullptr;
    };
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) noexcept {
      return status_of([&] { static_cast<const FusedKernel*>(self)->run(Ort::KernelContext(context)); });
    };
    ReleaseState = [](OrtNodeComputeInfo*, void*) noexcept {};
  }

  const Session& session() const { return session_; }

 private:
  /// ONNX Runtime allocates an output once it is told the shape, so only a fixed one is written in place.
  void run(const Ort::KernelContext& context) const {
    NamedTensors inputs;
    for (size_t i = 0; i < inputs_.size(); ++i)
      inputs.emplace_back(session_.inputs()[i].name, view_of(context.GetInput(inputs_[i])));
    const auto output = [&](size_t i, const Shape& shape) {
      return context.GetOutput(outputs_[i], shape).GetTensorMutableRawData();
    };
    const auto is_fixed = [&](size_t i) {
      return session_.outputs()[i].has_rank && std::ranges::count(session_.outputs()[i].shape, -1) == 0;
    };
    std::vector<Tensor> results(outputs_.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const TensorInfo& info = session_.outputs()[i];
      if (is_fixed(i)) results[i] = Tensor::view(info.type, output(i, info.shape), info.shape);
    }
    session_.run(inputs, results);
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_fixed(i)) continue;
      void* to = output(i, results[i].shape());
      if (results[i].size() > 0) std::memcpy(to, results[i].raw_data(), results[i].byte_size());
    }
  }

  Session session_;
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;
};

SessionOptions options_in(const Ort::ConstSessionOptions& session) {
  OrtKeyValuePairs* all = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &all));
  SessionOptions options;
  const auto entries = Ort::KeyValuePairs(all).GetKeyValuePairs();
  for (const OptionInfo& option : available_options()) {  // In their order, as `disable` builds on `passes`.
    if (const auto found = entries.find(std::string(kOptionPrefix) + option.name); found != entries.end())
      parse_option(options, option.name, found->second);
  }
  for (const auto& [key, value] : entries) {
    if (key.starts_with(kOptionPrefix))
      get_option(options, key.substr(kOptionPrefix.size()));  // Refuses an unknown one.
  }
  return options;
}

}  // namespace

Provider::Provider(const Ort::ConstSessionOptions& session, const OrtLogger* logger)
    : OrtEp{},
      options_(options_in(session)),
      host_spins_(session.GetConfigEntryOrDefault(kAllowSpinning, "1") != "0"),
      logger_(logger) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp*) noexcept { return kName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return status_of([&] { static_cast<const Provider*>(self)->claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* ep, const OrtGraph** graphs, const OrtNode** nodes, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
    return status_of([&] {
      const auto& self = *static_cast<const Provider*>(ep);
      std::vector<std::unique_ptr<FusedKernel>> made;
      for (size_t i = 0; i < count; ++i) {
        const Ort::ConstGraph graph(graphs[i]);
        made.push_back(std::make_unique<FusedKernel>(load_part(graph, graph.GetNodes(), self.options_),
                                                     Ort::ConstNode(nodes[i])));
        for (const std::string& warning : made.back()->session().warnings())
          self.log(ORT_LOGGING_LEVEL_WARNING, warning);
      }
      for (size_t i = 0; i < count; ++i) kernels[i] = made[i].release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (OrtNodeComputeInfo* kernel : std::span(kernels, count)) delete static_cast<FusedKernel*>(kernel);
  };
}

void Provider::log(OrtLoggingLevel level, const std::string& message) const {
  Ort::ThrowOnError(Ort::GetApi().Logger_LogMessage(logger_, level, message.c_str(), "graphopt", 0, kName));
}

void Provider::claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) const {
  // A body is offered before its If or Loop, which could then no longer be taken whole.
  if (graph.GetParentNode() != nullptr) return;
  const auto [parts, refusals] = partition(graph);
  const OrtNodeFusionOptions fusion{.ort_version_supported = kApiVersion, .drop_constant_initializers = true};
  for (const Nodes& part : parts) {
    const std::vector<const OrtNode*> nodes(part.begin(), part.end());
    Ort::ThrowOnError(
        Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &fusion));
  }
  for (const std::string& refusal : refusals) log(ORT_LOGGING_LEVEL_INFO, "left to ONNX Runtime: " + refusal);
  if (host_spins_ && !parts.empty() && !refusals.empty()) {
    log(ORT_LOGGING_LEVEL_WARNING,
        std::string(
            "ONNX Runtime runs some nodes, after which its threads would spin on graphopt's cores; set ") +
            kAllowSpinning + " to 0");
  }
}

}  // namespace graphopt::ort_provider
