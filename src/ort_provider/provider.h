#pragma once

#include "ort.h"

namespace graphopt::ort_provider {

/// Serves one session of ONNX Runtime.
class Provider : public OrtEp {
 public:
  /// Each of graphopt's options may be a provider option, with the text of its flag.
  Provider(const Ort::ConstSessionOptions& session, const OrtLogger* logger);

 private:
  void claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) const;
  void log(OrtLoggingLevel level, const std::string& message) const;

  SessionOptions options_;
  bool host_spins_;
  const OrtLogger* logger_;
};

}  // namespace graphopt::ort_provider
