"""Text to arrays, with neither AllenNLP nor torch: an ONNX export carries a copy of this folder."""
