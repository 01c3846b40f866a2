# The OpenCL backend needs only headers to build; it opens the loader at run time.
set(GRAPHOPT_OPENCL AUTO CACHE STRING "Build the OpenCL backend: ON, OFF, or AUTO for where its headers are found")
set_property(CACHE GRAPHOPT_OPENCL PROPERTY STRINGS AUTO ON OFF)
if(NOT GRAPHOPT_OPENCL)
  return()
endif()

find_path(GRAPHOPT_OPENCL_INCLUDE_DIR CL/cl_ext.h)
if(GRAPHOPT_OPENCL_INCLUDE_DIR)
  # Older headers lack the command buffers of version 0.9.5 and later.
  file(STRINGS "${GRAPHOPT_OPENCL_INCLUDE_DIR}/CL/cl_ext.h" graphopt_opencl_is_recent
       REGEX CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR)
endif()
if(NOT graphopt_opencl_is_recent)
  if(NOT GRAPHOPT_OPENCL STREQUAL "AUTO")
    message(FATAL_ERROR "GRAPHOPT_OPENCL needs Khronos's OpenCL headers of 2025 or later")
  endif()
  message(NOTICE "graphopt: building without the OpenCL backend; it needs OpenCL's headers of 2025 or later")
  return()
endif()

graphopt_add_layer(opencl FOLDERS backends/gpu/opencl COLD USES gpu)
target_include_directories(graphopt_opencl SYSTEM PUBLIC "${GRAPHOPT_OPENCL_INCLUDE_DIR}")
