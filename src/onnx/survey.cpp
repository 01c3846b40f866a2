#include <graphopt/survey.h>

#include "onnx/import.h"
#include "platform/library_call.h"

namespace graphopt {

ModelSurvey survey_model(const std::string& path) {
  return library_call([&] { return importer::survey_file(InputFile(path)); });
}

}  // namespace graphopt
