"""Converts small models that need TensorFlow's operators, and records what Keras or TensorFlow itself gives for them.

usage: convert-flex.py FOLDER [MODEL]...        needs: pip install tensorflow-cpu
"""

import gzip
import json
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

MODELS = {}
RANDOM = np.random.default_rng(1)


def model(make):
    """`make` gives a function, the TensorSpec of its input, and inputs to record."""
    MODELS[make.__name__] = make


def floats(*shapes):
    return [RANDOM.normal(size=shape).round(2).astype("float32") for shape in shapes]


def of_layers(port, stack, inputs):
    net = keras.Sequential([port, *stack])
    return (lambda x: net(x, training=False)), tf.TensorSpec(port.shape, port.dtype), inputs


@model
def lstm():
    return of_layers(keras.Input((5, 3)), [layers.LSTM(4), layers.Dense(2)], floats((1, 5, 3), (3, 5, 3)))


@model
def gru_any_length():
    stack = [layers.GRU(4, return_sequences=True), layers.SimpleRNN(3, go_backwards=True)]
    return of_layers(keras.Input((None, 3)), stack, floats((1, 1, 3), (2, 7, 3), (1, 900, 3)))


@model
def bidirectional_masked():
    stack = [
        layers.Embedding(9, 3, mask_zero=True),
        layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
        layers.Bidirectional(layers.GRU(2)),
    ]
    ids = [[[3, 1, 4, 0, 0], [0, 2, 0, 7, 8]], [[5]], RANDOM.integers(0, 9, (1, 500))]
    return of_layers(keras.Input((None,), dtype="int32"), stack, [np.array(one, "int32") for one in ids])


@model
def conv_lstm():
    stack = [layers.ConvLSTM2D(2, 2, return_sequences=True)]
    return of_layers(keras.Input((None, 3, 3, 1)), stack, floats((2, 3, 3, 3, 1)))


@model
def tensor_array():
    """Its length depends on values, and its elements' shape is known only from the first write."""

    def function(x):
        found = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for at in tf.range(tf.shape(x)[0]):
            if x[at, 0] > 0:
                found = found.write(found.size(), x[at] * 2)
        return found.stack(), found.concat(), found.gather([0, 0]), tf.map_fn(tf.cumsum, x)

    return function, tf.TensorSpec([None, None]), [np.array([[1, 2], [-1, 5], [3, 4]], "float32")]


@model
def aliases():
    def function(x):
        unit = tf.tanh(x)
        of_any = [tf.math.erf, tf.math.softplus, tf.nn.selu, tf.sinh, tf.cosh, tf.atan, tf.math.expm1]
        of_unit = [tf.tan, tf.math.log1p]
        others = [tf.math.cumprod(x, 1), tf.roll(x, [1, -2], [0, 1])]
        return tf.stack([*(f(x) for f in of_any), *(f(unit) for f in of_unit), *others])

    return function, tf.TensorSpec([None, 3]), floats((2, 3))


@model
def mfcc():
    def function(x):
        power = tf.raw_ops.AudioSpectrogram(input=x, window_size=100, stride=60, magnitude_squared=True)
        size = tf.raw_ops.AudioSpectrogram(input=x, window_size=16, stride=99)
        return size, tf.raw_ops.Mfcc(spectrogram=power, sample_rate=16000, filterbank_channel_count=12, dct_coefficient_count=7)

    return function, tf.TensorSpec([None, 1]), floats((230, 1), (100, 1))


def described(array):
    return {"dtype": str(array.dtype), "shape": array.shape, "data": [float(f"{x:.7g}") for x in array.flat]}


if __name__ == "__main__":
    folder = sys.argv[1]
    os.makedirs(folder, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        keras.utils.set_random_seed(1)
        function, spec, inputs = MODELS[name]()
        concrete = tf.function(function).get_concrete_function(spec)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(concrete, False)])
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
        runs = [
            {"input": described(x), "outputs": [described(y.numpy()) for y in tf.nest.flatten(concrete(x))]}
            for x in inputs
        ]
        for suffix, contents in [("tflite", converter.convert()), ("json", json.dumps(runs).encode())]:
            with open(f"{folder}/{name}.{suffix}.gz", "wb") as file:
                file.write(gzip.compress(contents, mtime=0))
