"""Runs in the peers' environment: both models over each tile of a photo, with nothing merged or
written. Prints the seconds, without the start."""

import json
import sys
import time

import cv2
from peer_runtimes import export_once
from ultralytics import YOLO

runtime, photo, count, tiles, *pair = sys.argv[1:]
models = [YOLO(export_once(name, runtime), task=YOLO(name).task) for name in pair]
for model in models:
    model(cv2.imread(photo)[:640, :640], verbose=False)
started = time.perf_counter()
for _ in range(int(count)):
    picture = cv2.imread(photo)
    for x1, y1, x2, y2 in json.loads(tiles):
        for model in models:
            model(picture[y1:y2, x1:x2], verbose=False)
print(json.dumps(time.perf_counter() - started))
