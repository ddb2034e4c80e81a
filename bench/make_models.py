"""Writes standard architectures for the benchmark, with seeded random weights: the shapes and the arithmetic are real,
and the predictions mean nothing. Needs tensorflow-cpu.

usage: make_models.py FOLDER [mobilenet_v2 | bert | resnet50]...
"""

import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import (
    convert_variables_to_constants_v2,
)

OUT = sys.argv[1]
os.makedirs(OUT, exist_ok=True)


def write(name, fn, mode="f32", samples=None):
    c = tf.lite.TFLiteConverter.from_concrete_functions([fn])
    if mode != "f32":
        c.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "int8":
        c.representative_dataset = lambda: ([s[None]] for s in samples)
        c.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        c.inference_input_type = c.inference_output_type = tf.uint8
    data = c.convert()
    path = f"{OUT}/{name}_{mode}.tflite"
    open(path + ".tmp", "wb").write(data)
    os.replace(path + ".tmp", path)
    print("wrote", path, len(data), flush=True)


def cnn(name, make):
    """Outputs logits: a softmax over 1000 random classes would quantize to all zero."""
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    m = make(weights=None, input_shape=(224, 224, 3), classifier_activation=None)
    for l in m.layers:
        if isinstance(l, keras.layers.BatchNormalization):
            l.momentum = 0.0  # one training-mode pass then sets the moving statistics outright
            # Damp the last BN of each residual branch, and shift ReLU inputs up; otherwise
            # a random BN network is chaotic and amplifies rounding differences.
            last = l.name.endswith("_3_bn")
            l.gamma.assign(rng.uniform(0.8, 1.2, l.gamma.shape) * (0.25 if last else 1))
            l.beta.assign(rng.normal(0 if last or "project" in l.name else 0.7, 0.2, l.beta.shape))
    x = rng.random((8, 224, 224, 3), dtype=np.float32)  # in [0, 1), like the benchmark's inputs
    m(x, training=True)
    f = tf.function(lambda image: m(image, training=False))
    fn = convert_variables_to_constants_v2(
        f.get_concrete_function(tf.TensorSpec([1, 224, 224, 3], tf.float32, "image"))
    )
    write(name, fn)
    write(name, fn, "int8", x)


def bert(L=6, H=384, A=12, S=128, F=1536, V=2048):
    """MiniLM-L6 shape. Input: int32 token ids [1,128]; no attention mask. Output: hidden states."""
    rng = np.random.default_rng(1)
    n = lambda *s, std=1.0, mean=0.0: tf.constant(rng.normal(mean, std, s).astype(np.float32))

    def dense(x, o, gain=1.0):
        i = x.shape[-1]
        return tf.matmul(x, n(i, o, std=gain * i**-0.5)) + n(o, std=0.02)

    def norm(x):
        mu = tf.reduce_mean(x, -1, keepdims=True)
        var = tf.reduce_mean(tf.math.squared_difference(x, mu), -1, keepdims=True)
        return (x - mu) * tf.math.rsqrt(var + 1e-12) * n(H, std=0.1, mean=1) + n(H, std=0.02)

    @tf.function(autograph=False)
    def f(input_ids):
        x = norm(tf.reshape(tf.gather(n(V, H), input_ids), [S, H]) + n(S, H))
        heads = lambda t: tf.transpose(tf.reshape(t, [1, S, A, H // A]), [0, 2, 1, 3])
        for _ in range(L):
            q, k, v = (heads(dense(x, H)) for _ in range(3))
            p = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * (H // A) ** -0.5)
            c = tf.reshape(tf.transpose(tf.matmul(p, v), [0, 2, 1, 3]), [S, H])
            x = norm(x + dense(c, H, 0.5))
            x = norm(x + dense(tf.nn.gelu(dense(x, F)), H, 0.5))
        return tf.reshape(x, [1, S, H])

    fn = f.get_concrete_function(tf.TensorSpec([1, S], tf.int32, "input_ids"))
    write("bert_l6_h384_s128", fn)
    write("bert_l6_h384_s128", fn, "dynrange")


JOBS = {
    "mobilenet_v2": lambda: cnn("mobilenet_v2", keras.applications.MobileNetV2),
    "bert": bert,
    "resnet50": lambda: cnn("resnet50", keras.applications.ResNet50),
}
for j in sys.argv[2:] or JOBS:
    JOBS[j]()
