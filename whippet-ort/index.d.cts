export * from 'whippet-ml/ort';
export { default } from 'whippet-ml/ort';
