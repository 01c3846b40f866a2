"""A child process finds this on the path that it inherits, and so gets graphopt too."""

import graphopt

graphopt.replace_onnxruntime()
