# Everything that building, testing and linting need, except the compiler.
channels:
  - conda-forge
dependencies:
  - onednn=3.13.4=threadpool*
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - libhwy=1.4.0
  - fmt=12.2.0
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - libjpeg-turbo=3.2.0
  - libpng=1.6.59
  - zlib=1.3.2
  - gtest=1.18.0
  - benchmark=1.9.5
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - patchelf=0.19.2
  - python=3.12
