"""Runs in the peers' environment: times one exported YOLO model at 640 px."""

import json
import statistics
import sys
import time

import cv2
import numpy as np
import onnxruntime
import openvino
from peer_runtimes import export_once
from ultralytics import YOLO

architecture, runtime, picture = sys.argv[1:]
exported, stem = export_once(architecture, runtime), architecture.removesuffix(".yaml")


def milliseconds(work):
    times = []
    for _ in range(60):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[10:])


batch, pixels = np.random.rand(1, 3, 640, 640).astype(np.float32), cv2.imread(picture)
if runtime == "onnx":
    session = onnxruntime.InferenceSession(exported)
    alone = milliseconds(lambda: session.run(None, {"images": batch}))
else:
    request = openvino.Core().compile_model(exported / f"{stem}.xml").create_infer_request()
    alone = milliseconds(lambda: request.infer(batch))
model = YOLO(exported, task=YOLO(architecture).task)
print(json.dumps([alone, milliseconds(lambda: model(pixels, verbose=False))]))
