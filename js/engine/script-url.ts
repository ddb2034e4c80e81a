// Stands in for import.meta.url in the file for a script tag, which is not a module.

const tagUrl = (globalThis.document?.currentScript as HTMLScriptElement | null | undefined)?.src;

/** A worker has no tag, but its timeline lists what importScripts has fetched. */
function fetchedUrl(): string | undefined {
  const urls = performance.getEntriesByType('resource').map(({ name }) => name);
  return urls.findLast((url) => /\/(tf-backend-wasm|ort\.)[^/]*$/.test(url));
}

export const script = {
  /** The folder of the builds. It is looked for only when needed, since the timeline lags behind the script. */
  get internalUrl(): string {
    return new URL('internal/', tagUrl || fetchedUrl() || location.href).href;
  },
};
