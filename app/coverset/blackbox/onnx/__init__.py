"""ONNX models: what their files are checked for, and how onnxruntime runs them."""
