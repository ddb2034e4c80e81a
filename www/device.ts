import { byId } from './dom.js';

export type Device = 'cpu' | 'webgpu';

export const deviceChoice = byId<HTMLSelectElement>('device');

export const chosenDevice = (): Device => deviceChoice.value as Device;
