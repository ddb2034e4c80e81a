"""Converts small Keras models with seeded random weights, so that the tests meet what the converter really writes.

usage: convert-keras.py FOLDER [MODEL]...        needs: pip install tensorflow-cpu
"""

import gzip
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from keras.src.applications.efficientnet import EfficientNet
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

FORMS = ["f32", "dynrange", "int8"]
MODELS = {}


def model(*forms):
    return lambda make: MODELS.setdefault(make.__name__, (make, forms))


@model(*FORMS)
def mobilenet_v3():
    return keras.applications.MobileNetV3Small(
        (64, 64, 3), alpha=0.15, weights=None, include_top=False, include_preprocessing=False
    )


@model(*FORMS)
def efficientnet():
    image = keras.Input((48, 48, 3))
    net = EfficientNet(0.06, 0.3, 48, weights=None, input_shape=(48, 48, 3), include_top=False)
    return keras.Model(image, net(image * 255))


@model(*FORMS, "f16", "int16x8")
def unet():
    """Takes images of any size that 4 divides."""
    image = x = keras.Input((None, None, 3))
    skips = []
    for width in (6, 12):
        skips.append(layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(width, 3, padding="same")(x))))
        x = layers.MaxPooling2D()(skips[-1])
    x = layers.LeakyReLU()(layers.Conv2D(12, 3, padding="same", dilation_rate=2)(x))
    x = layers.Concatenate()([layers.Conv2DTranspose(12, 3, 2, padding="same", activation="relu")(x), skips[1]])
    x = layers.UpSampling2D(interpolation="bilinear")(layers.SeparableConv2D(6, 3, padding="same")(x))
    return keras.Model(image, layers.Conv2D(2, 1)(layers.Concatenate()([x, skips[0]])))


@model("f32", "dynrange")
def gru():
    """Both layers become loops."""
    ids = keras.Input((12,), 1, dtype="int32")
    x = layers.Bidirectional(layers.GRU(20, return_sequences=True))(layers.Embedding(100, 18)(ids))
    return keras.Model(ids, layers.Dense(5)(layers.LSTM(8)(x)))


@model(*FORMS)
def transformer():
    """Takes any number of sequences of any length. Ids below 30 are padding."""
    ids = keras.Input((None,), dtype="int32")
    mask = ops.expand_dims(ops.greater_equal(ids, 30), 1)
    x = layers.Embedding(100, 32)(ids) * 20
    x = x + layers.MultiHeadAttention(2, 16)(x, x, attention_mask=mask, use_causal_mask=True)
    x = layers.LayerNormalization()(x)
    x = x + layers.Dense(32)(layers.Dense(48, activation="gelu")(x))
    return keras.Model(ids, layers.LayerNormalization()(x))


@model("f32")
def spectrogram():
    sound = keras.Input((800,), 1)
    x = layers.MelSpectrogram(64, 32, num_mel_bins=12, power_to_db=True)(sound)
    x = layers.Conv1D(8, 3, padding="causal", dilation_rate=2, activation="selu")(ops.swapaxes(x, 1, 2))
    return keras.Model(sound, layers.GroupNormalization(2)(x))


def samples(net, count=8):
    """In the ranges of the tests' inputs."""
    (port,), random = net.inputs, np.random.default_rng(1)
    shape = [count, *(dim or 16 for dim in port.shape[1:])]
    return (random.random(shape) * (100 if port.dtype == "int32" else 1)).astype(port.dtype)


def settle(net):
    """Fresh weights leave biases at zero and let the signal die, which would hide errors."""
    random = np.random.default_rng(2)
    for weight in net.trainable_weights:
        shifts = weight.name in ("bias", "beta")
        values = random.normal(0.3 * (weight.name == "beta"), 0.2, weight.shape) if shifts else weight.numpy()
        # Few digits make the file compress well.
        step = 2 ** np.floor(np.log2(np.abs(values).max() / 8))
        weight.assign(np.round(values / step) * step)
    norms = [layer for layer in net._flatten_layers() if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
        # Weak residual branches, and little in the way of the activations, keep rounding errors from growing.
        norm.gamma.assign(norm.gamma * (0.5 if "project" in norm.name else 1))
        norm.beta.assign(norm.beta + (0 if "project" in norm.name else 1))
    if norms:
        net(samples(net), training=True)


def convert(net, form):
    (port,) = net.inputs
    function = tf.function(lambda x: net(x, training=False)).get_concrete_function(tf.TensorSpec(port.shape, port.dtype))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([convert_variables_to_constants_v2(function, False)])
    if form != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if form.startswith("int"):
        converter.representative_dataset = lambda: ([sample[None]] for sample in samples(net))
    if form == "int16x8":
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, tf.lite.OpsSet.TFLITE_BUILTINS]
    return converter.convert()


if __name__ == "__main__":
    folder = sys.argv[1]
    os.makedirs(folder, exist_ok=True)
    for name in sys.argv[2:] or MODELS:
        make, forms = MODELS[name]
        keras.utils.set_random_seed(1)
        net = make()
        settle(net)
        for form in forms:
            with open(f"{folder}/{name}_{form}.tflite.gz", "wb") as file:
                file.write(gzip.compress(convert(net, form), mtime=0))
