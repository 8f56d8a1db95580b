"""Writing a model as ONNX, OpenVINO or `torch.export`, checked against its checkpoint."""
