"""What a model file promises, whether it is safetensors or ONNX. Reading it needs no PyTorch."""

FORMAT_VERSION = 1
PREPROCESSING = "aligned face, antialiased linear resize, RGB, NCHW, (x/255-0.5)/0.5"
