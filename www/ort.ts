// What Transformers.js gets when it imports ONNX Runtime.
export * from 'whippet-ml/ort';
