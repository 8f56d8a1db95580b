"""Running an ONNX file on ONNX Runtime."""

import os
from pathlib import Path

import cv2
import numpy as np

from railnets.runtime.engine import Engine
from railnets.runtime.exported import INPUT, METADATA_KEY, Metadata, damaged

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its official builds report to Microsoft

import onnxruntime

_WANTED = [("CUDAExecutionProvider", {"use_tf32": 0}), ("CPUExecutionProvider", {})]


class OnnxEngine:
    def __init__(self, content: bytes) -> None:
        """From bytes, so that a file cannot name other files to read."""
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Between pictures, the cores are needed for decoding and drawing.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if (allowed := cv2.getNumberOfCPUs()) < (os.cpu_count() or 1):
            options.intra_op_num_threads = allowed  # it would count the cores of a container's host
        providers = [one for one in _WANTED if one[0] in onnxruntime.get_available_providers()]
        self.session = onnxruntime.InferenceSession(content, options, providers)
        self.names = [output.name for output in self.session.get_outputs()]

    def __call__(self, pictures: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.names, self.session.run(None, {INPUT: pictures}), strict=True))


def open_export(path: Path) -> tuple[Metadata, Engine]:
    content = path.read_bytes()
    try:
        engine = OnnxEngine(content)
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise damaged(path, "an ONNX model") from error
    text = engine.session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
    return Metadata.loads(text, path), engine
