// Imports the GPU's driver, which an entry does only when it is asked for a GPU.
import { importAsset, importOnnxReader } from '../engine/builds.js';
import * as errors from '../engine/errors.js';

type Driver = typeof import('./index.js');

/** Vite gets a copy that imports nothing, for the reason in ../engine/builds.ts. It is lent the rest. */
export async function importGpuDriver(): Promise<Driver> {
  if (import.meta.env?.PROD && !import.meta.env.SSR) {
    const url = new URL('./gpu-driver.js', import.meta.url);
    return (await importAsset<(lent: object) => Driver>(url)).default({ ...errors, importOnnxReader });
  } else {
    return import('./index.js');
  }
}
