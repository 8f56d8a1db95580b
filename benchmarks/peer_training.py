"""Runs in the peers' environment: trains one YOLO model from scratch.

Given a number of epochs, it leaves its validation predictions in COCO's format. Otherwise it stops
after two, and prints the second's time.
"""

import json
import os
import sys
import time

import torch
from torch.utils._pytree import tree_map_only
from ultralytics import YOLO


def tune(trainer):
    """Channels-last memory, and bfloat16 where it is fast. Ultralytics uses neither on a CPU."""
    layers = trainer.model.to(memory_format=torch.channels_last).model
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        for layer in layers:
            layer.forward = torch.autocast("cpu", torch.bfloat16)(layer.forward)
    layers[0].register_forward_pre_hook(
        lambda _, x: x[0].contiguous(memory_format=torch.channels_last)
    )
    layers[-1].register_forward_hook(
        lambda _, x, y: tree_map_only(torch.Tensor, torch.Tensor.float, y)
    )


def finish(trainer):
    if trainer.epoch == 1:
        print("\n" + json.dumps(time.perf_counter() - starts[-1]), flush=True)
        os._exit(0)


architecture, data, size, mode, *epochs = sys.argv[1:]
model, starts = YOLO(architecture), []
threads = int(os.environ.get("BENCHMARK_THREADS", len(os.sched_getaffinity(0))))
settings = {"data": data, "imgsz": int(size), "plots": False}
settings["device"] = 0 if mode == "gpu" else "cpu"
if mode == "tuned":
    model.add_callback("on_train_start", tune)
model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
if epochs:
    model.train(epochs=int(epochs[0]), nbs=16, project=os.getcwd(), name="train", **settings)
    model.val(save_json=True, project=os.getcwd(), name="val", **settings)
else:
    model.add_callback("on_train_epoch_start", lambda _: starts.append(time.perf_counter()))
    model.add_callback("on_fit_epoch_end", finish)
    model.train(epochs=100, **settings)
