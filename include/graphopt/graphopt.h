#pragma once

#include <graphopt/any_value.h>
#include <graphopt/element_type.h>
#include <graphopt/error.h>
#include <graphopt/image.h>
#include <graphopt/metadata.h>
#include <graphopt/optimize.h>
#include <graphopt/options.h>
#include <graphopt/passes.h>
#include <graphopt/quantize.h>
#include <graphopt/report.h>
#include <graphopt/session.h>
#include <graphopt/tensor.h>
#include <graphopt/tensor_files.h>
#include <graphopt/tuning.h>
#include <graphopt/verify.h>
#include <graphopt/version.h>
