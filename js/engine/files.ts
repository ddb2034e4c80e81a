// Where the package's own files are, once a bundler may have moved them.

let given: string | undefined;

/** For a model's worker, which the page tells where the script is. */
export function useWorkerScript(url: string): void {
  given = url;
}

/** The workers' script. Vite and webpack emit it as an asset, and the query keeps Vite from making it a data URL. */
export function workerScript(): URL {
  return given ? new URL(given) : new URL('./whippet-worker.js?no-inline', import.meta.url);
}

/** Whether that script is there: either a bundler gave it a new name, or this code still lies beside it. */
export function hasWorkerScript(): boolean {
  try {
    const { origin, pathname } = workerScript();
    const isRenamed = !pathname.endsWith('/whippet-worker.js');
    return origin === location.origin && (isRenamed || pathname.endsWith('/internal/whippet-worker.js'));
  } catch {
    // A bundle that is not a module has no import.meta.url.
    return false;
  }
}
