declare module '#build/*' {
  const build: import('./wasm.js').Build;
  export default build;
}
