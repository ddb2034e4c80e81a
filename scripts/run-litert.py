"""Runs the models that come as JSON on stdin in LiteRT, and prints the outputs of all their runs."""

import base64
import json
import os
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

KERNELS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}


def run(job, kernels):
    interpreter = Interpreter(model_content=base64.b64decode(job["model"]), experimental_op_resolver_type=kernels)
    inputs = list(zip(interpreter.get_input_details(), job["inputs"]))
    for detail, (shape, _) in inputs:
        if list(detail["shape"]) != shape:
            interpreter.resize_tensor_input(detail["index"], shape)
    interpreter.allocate_tensors()
    outputs = []
    for _ in range(job["runs"]):
        for detail, (shape, data) in inputs:
            interpreter.set_tensor(detail["index"], np.frombuffer(base64.b64decode(data), detail["dtype"]).reshape(shape))
        interpreter.invoke()
        for detail in interpreter.get_output_details():
            data = interpreter.get_tensor(detail["index"]).tobytes() if detail["shape"].all() else b""
            outputs.append([np.dtype(detail["dtype"]).name, detail["shape"].tolist(), base64.b64encode(data).decode()])
    return outputs


def attempt(job):
    try:
        try:
            return run(job, KERNELS[job.get("kernels", "reference")])
        except ValueError as error:
            # The reference kernels lack some of the newer operators.
            if "Didn't find op" not in str(error):
                raise
            return run(job, KERNELS["optimized"])
    except (ValueError, RuntimeError) as error:
        return {"error": str(error)}


def apart(job):
    """A kernel may abort its process."""
    source, sink = os.pipe()
    if os.fork() == 0:
        with os.fdopen(sink, "w") as pipe:
            json.dump(attempt(job), pipe)
        os._exit(0)
    os.close(sink)
    with os.fdopen(source) as pipe:
        text = pipe.read()
    os.wait()
    return json.loads(text) if text else {"error": "LiteRT aborted"}


json.dump([apart(job) for job in json.load(sys.stdin)], sys.stdout)
