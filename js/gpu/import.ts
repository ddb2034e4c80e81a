// Imports the GPU's driver, which an entry does only when it is asked for a GPU.
import { importAsset } from '../engine/builds.js';
import * as errors from '../engine/errors.js';

type Driver = typeof import('./index.js');

/** Vite gets a copy that imports nothing, for the reason in ../engine/builds.ts. It throws the errors that it is lent. */
export async function importGpuDriver(): Promise<Driver> {
  if (import.meta.env?.PROD && !import.meta.env.SSR) {
    const url = new URL('./gpu-driver.js', import.meta.url);
    return (await importAsset<(lent: typeof errors) => Driver>(url)).default(errors);
  } else {
    return import('./index.js');
  }
}
