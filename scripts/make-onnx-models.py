"""Makes the ONNX models that are not downloaded, with the tools that users make theirs with.

scripts/onnx-models.mjs runs it: make-onnx-models.py NAME OUT [SOURCE]
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from huggingface_hub import snapshot_download


def copy_settings(source, out):
    for file in Path(source).glob("*.json"):
        shutil.copy(file, out)


def convert_minilm(out, source):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers.float16 import convert_float_to_float16

    copy_settings(source, out)
    original = f"{source}/onnx/model.onnx"
    onnx.save(convert_float_to_float16(onnx.load(original), keep_io_types=True), out / "onnx/model_fp16.onnx")
    quantizer = MatMulNBitsQuantizer(onnx.load(original), block_size=32, is_symmetric=False)
    quantizer.process()
    quantizer.model.save_model_to_file(str(out / "onnx/model_q4.onnx"))


def export_resnet(out):
    from optimum.exporters.onnx import main_export

    main_export("microsoft/resnet-50", out, task="image-classification")
    (out / "model.onnx").rename(out / "onnx/model.onnx")


def build_smollm2(out):
    source = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.txt", "*.safetensors"])
    copy_settings(source, out)
    with tempfile.TemporaryDirectory() as built:
        options = ["hf_token=false", "int4_op_types_to_quantize=MatMul/Gather"]
        arguments = ["-i", source, "-o", built, "-p", "int4", "-e", "cpu", "-c", f"{built}/cache"]
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        subprocess.run([*builder, *arguments, "--extra_options", *options], check=True)
        model = onnx.load(f"{built}/model.onnx")
    onnx.save(model, str(out / "onnx/model_q4.onnx"), save_as_external_data=True, location="model_q4.onnx_data")
    write_gguf(Path(source), out / "q4_0.gguf")


def write_gguf(source, file):
    """The same model in Q4_0, for wllama."""
    import gguf
    from safetensors.torch import load_file

    config = json.loads((source / "config.json").read_text())
    tokenizer = json.loads((source / "tokenizer.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in vocabulary])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        values = tensor.float().numpy()
        # GGUF rotates neighbouring pairs, where the Hub's weights rotate halves.
        if count := heads.get(name.split(".")[-2]):
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType.Q4_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), gguf.quants.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


name, folder, *rest = sys.argv[1:]
(Path(folder) / "onnx").mkdir()
{"minilm-converted": convert_minilm, "resnet-50": export_resnet, "smollm2": build_smollm2}[name](Path(folder), *rest)
