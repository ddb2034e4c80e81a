// Registers the backend, whose name @tensorflow/tfjs-backend-wasm may claim too, before or after.
//
// TF.js keeps the first backend of a name but the last kernels and flags, which would pair one package's backend with the
// other's kernels.
import {
  engine,
  env,
  getKernel,
  registerKernel,
  removeBackend,
  unregisterKernel,
  type KernelBackend,
  type KernelConfig,
} from '@tensorflow/tfjs-core';

export const BACKEND_NAME = 'wasm';
const PRIORITY = 2;

interface Parts {
  factory(): Promise<KernelBackend>;
  kernels: readonly KernelConfig[];
  flags: Readonly<Record<string, () => Promise<boolean>>>;
}

/** Whether another package's backend of this name may hold tensors, or soon will. It is then left to work as it is. */
export function isInUse(): boolean {
  const { registry, registryFactory } = engine();
  // TF.js does not say which backend it is starting.
  const isStarting = engine()['pendingBackendInit'] != null;
  return BACKEND_NAME in registry || (BACKEND_NAME in registryFactory && isStarting);
}

function installKernelsAndFlags({ kernels, flags }: Parts): void {
  for (const [name, evaluate] of Object.entries(flags)) env().registerFlag(name, evaluate);
  for (const kernel of kernels) {
    if (getKernel(kernel.kernelName, BACKEND_NAME)) unregisterKernel(kernel.kernelName, BACKEND_NAME);
    registerKernel(kernel);
  }
}

export function register(parts: Parts): void {
  if (isInUse()) return;
  const tfjs = engine();
  if (tfjs.findBackendFactory(BACKEND_NAME)) removeBackend(BACKEND_NAME);
  tfjs.registerBackend(BACKEND_NAME, parts.factory, PRIORITY);
  installKernelsAndFlags(parts);

  // The official package registers its backend last, in the same turn as its kernels and flags.
  const registerBackend = tfjs.registerBackend.bind(tfjs);
  tfjs.registerBackend = (name, factory, priority) => {
    if (name === BACKEND_NAME && tfjs.findBackendFactory(name) === parts.factory) installKernelsAndFlags(parts);
    return registerBackend(name, factory, priority);
  };
}
