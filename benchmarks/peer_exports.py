"""Runs in the peers' environment: exports one YOLO model at 640 px, and times it.

Ultralytics leaves OpenVINO's precision at the CPU's default, which may be bfloat16, so this asks
for float32, as we do.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import openvino
from ultralytics import YOLO

architecture, runtime, picture = sys.argv[1:]
threads, stem = len(os.sched_getaffinity(0)), architecture.removesuffix(".yaml")
exported = Path(f"{stem}.onnx" if runtime == "onnx" else f"{stem}_openvino_model")
if not exported.exists():
    YOLO(architecture).save(f"{stem}.pt")
    YOLO(f"{stem}.pt").export(format=runtime, imgsz=640)

compile_model, open_session = openvino.Core.compile_model, onnxruntime.InferenceSession.__init__


def in_float32(core, model, device_name="CPU", config=None):
    return compile_model(core, model, "CPU", (config or {}) | {"INFERENCE_PRECISION_HINT": "f32"})


def on_our_threads(session, path, *_, **__):
    (options := onnxruntime.SessionOptions()).intra_op_num_threads = threads
    open_session(session, path, options, ["CPUExecutionProvider"])


openvino.Core.compile_model, onnxruntime.InferenceSession.__init__ = in_float32, on_our_threads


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
