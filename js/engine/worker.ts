// The script of a browser's worker.
import { serve, type WorkerJob } from './serve.js';

self.onmessage = ({ data }: MessageEvent<WorkerJob>) => serve(data, () => self.postMessage('ready'));
