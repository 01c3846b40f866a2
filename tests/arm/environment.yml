# The libraries for linux-aarch64. `setup` builds oneDNN and GoogleTest beside them.
channels:
  - conda-forge
dependencies:
  - libhwy=1.3.0
  - fmt=12.1.0
  - re2=2025.11.05
  - libabseil=20260107.1
  - libjpeg-turbo=3.2.0
  - libpng=1.6.59
  - libtiff=4.7.2
  - libwebp-base=1.6.0
  - openjpeg=2.5.4
  - zlib=1.3.2
