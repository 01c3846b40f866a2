# Everything that building, testing, linting and the demo need, except the compiler.
channels:
  - conda-forge
dependencies:
  # The library and the command line
  - onednn=3.13.4=threadpool*
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - libhwy=1.4.0
  - fmt=12.2.0
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - libjpeg-turbo=3.2.0
  - libpng=1.6.59
  - libtiff=4.7.2
  - libwebp-base=1.6.0
  - openjpeg=2.5.4
  - miniz=3.1.1
  - xxhash=0.8.3
  - re2=2025.11.05
  - toml11=4.4.0
  - gemmi=0.7.5 # for the header of pocketfft (BSD) that it ships; conda-forge has no package of pocketfft alone
  - zlib=1.3.2
  - opencl-headers=2025.06.13
  - onnxruntime-cpp=1.24.2=*cpu # for the headers of the execution provider, and the library that tests it
  # Bundling them
  - patchelf=0.19.2
  - python=3.11
  # The rest is for work on graphopt; cmake/FetchDependencies.cmake stops at this line.
  # Building
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4 # links the tests
  - pkg-config=0.29.2
  - nanobind=2.12.0
  - scikit-build-core=1.1.1
  - auditwheel=6.6.0
  # Tests, benchmarks and the demo
  - gtest=1.18.0
  - benchmark=1.9.5
  - pocl-cpu=7.1 # OpenCL on the processor
  - ocl-icd=2.3.4
  - pytest=9.1.1
  - onnx=1.22.0
  - numpy=2.4.6
  - safetensors=0.8.0
  - huggingface_hub=1.32.0
  - scikit-image=0.26.0
  - selenium=4.51.0 # drives the browser that the report is tested in
  # Lint
  - clang-tools=22.1.0
  - clang-22=22.1.0 # for libFuzzer, and for the built-in headers without which clang-tidy cannot parse a file
  - ruff=0.16.9
  - mypy=2.3.0
