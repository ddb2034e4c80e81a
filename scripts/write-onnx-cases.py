"""Writes ONNX's own node cases as files: NAME.onnx, NAME.bin with the values, and index.json.

    python3 scripts/write-onnx-cases.py FOLDER

Cases with sequences, optionals, or types that ONNX Runtime's JavaScript API lacks are left out.
"""
import json, os, sys, warnings
import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_node_model_tests

warnings.simplefilter("ignore")
out = sys.argv[1]
os.makedirs(out, exist_ok=True)
TYPES = {getattr(TensorProto, name.upper()): name for name in "float16 bool string int4 uint4 int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()}
TYPES |= {TensorProto.FLOAT: "float32", TensorProto.DOUBLE: "float64"}


def describe(value, info, blob):
    if not info.type.HasField("tensor_type"):
        return None
    tensor = value if isinstance(value, TensorProto) else numpy_helper.from_array(np.asarray(value))
    if tensor.data_type not in TYPES:
        return None
    entry = dict(name=info.name, type=TYPES[tensor.data_type], dims=list(tensor.dims))
    if tensor.data_type == TensorProto.STRING:
        return entry | dict(strings=[text.decode() for text in tensor.string_data])
    start = len(blob)
    blob += numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data
    return entry | dict(at=[start, len(blob)])


index = []
for case in load_node_model_tests():
    graph, blob = case.model.graph, bytearray()
    inputs, outputs = ([describe(*pair, blob) for pair in zip(*side)] for side in zip(case.data_sets[0], (graph.input, graph.output)))
    if None in inputs + outputs:
        continue
    open(f"{out}/{case.name}.onnx", "wb").write(case.model.SerializeToString())
    open(f"{out}/{case.name}.bin", "wb").write(blob)
    index.append(dict(name=case.name, inputs=inputs, outputs=outputs, rtol=case.rtol, atol=case.atol))
json.dump(index, open(f"{out}/index.json", "w"))
print(len(index), "cases")
