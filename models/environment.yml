# The models' makers and the peers. `make setup-models` installs this; building and `make test` do not need it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  # PyPI's PyTorch brings gigabytes of CUDA libraries. pip finds these installed and leaves them.
  - pytorch=2.13.0=cpu*
  - torchvision=0.28.0=cpu*
  - timm=1.0.27
  - huggingface_hub=1.32.0
  - numpy=2.5.4
  - safetensors=0.8.0
  - pytest=9.1.1
  - pip
  - pip:
      # Ultralytics' own build for machines without a display. conda-forge's brings Qt and a second OpenVINO.
      - ultralytics-opencv-headless==8.4.190
      # For its photos.
      - scikit-image==0.26.0
      - transformers==5.27.1
      - onnx==1.22.0
      - onnxscript==0.7.2
      - onnx-ir==1.2.0
      # For its builder of decoders.
      - onnxruntime-genai==0.18.0
      # The peers, as their users get them.
      - onnxruntime==1.32.0
      - onnxslim==0.1.98
      - openvino==2026.5.1
      - ncnn==1.0.20261020
      - pnnx==20261020
      - mnn==3.6.1
      # The makers of classical models, and packages that are written for ONNX Runtime.
      - scikit-learn==1.8.0
      - skl2onnx==1.20.0
      - onnxmltools==1.16.0
      - lightgbm==4.7.0
      - xgboost-cpu==3.4.1
      - fastembed==0.10.1
      - faster-whisper==1.2.1
      - piper-tts==1.8.0
      - rapidocr==3.10.0
      # For the Python package's wheel, and the examples that use it.
      - nanobind==2.12.0
      - scikit-build-core==1.1.1
      - ray[data,serve]==2.61.0
