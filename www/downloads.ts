// The folders that scripts/download-demo.mjs adds to the site. A site may lack any of them.
import { Refusal, type Job } from './activity.js';
import { megabytes } from './format.js';

const TITLES = {
  transformers: 'Transformers.js',
  minilm: 'MiniLM',
  whisper: 'Whisper',
  smollm2: 'SmolLM2',
  recording: 'the sample recording',
  ocr: 'the text detector',
};
const POLL_MS = 2000;

export type Download = keyof typeof TITLES;

/** By name. */
export type Files = Map<string, Blob>;

/** The size of each file of a folder, or why there are none. A folder that the build does not try for is left out. */
type Index = Partial<Record<Download, Record<string, number> | 'pending' | 'failed'>>;

async function fetchFile(path: string, options: RequestInit): Promise<Response> {
  const response = await fetch(`downloads/${path}`, options).catch(() => undefined);
  if (!response?.ok) throw new Error(`${path} could not be downloaded${response ? ` (HTTP ${response.status})` : ''}`);
  return response;
}

/** Resolves to the sizes of a folder's files, once the site's build has it. Rejects with a `Refusal` if it never will. */
export async function locate(name: Download, job?: Pick<Job, 'signal' | 'say'>): Promise<Record<string, number>> {
  for (;;) {
    const index: Index = await (await fetchFile('index.json', { signal: job?.signal, cache: 'no-cache' })).json();
    const entry = index[name];
    if (typeof entry === 'object') return entry;
    if (entry !== 'pending') {
      const reason = entry === 'failed' ? ', which could not be downloaded' : '';
      throw new Refusal(`this site was built without ${TITLES[name]}${reason}`);
    }
    job?.say(`Waiting for the site's build to fetch ${TITLES[name]}…`);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

export const totalSize = (sizes: Record<string, number>): number =>
  Object.values(sizes).reduce((sum, size) => sum + size, 0);

export async function download(name: Download, job: Job): Promise<Files> {
  const sizes = await locate(name, job);
  const total = totalSize(sizes);
  let loaded = 0;
  const countBytes = (chunk: Uint8Array, output: TransformStreamDefaultController) => {
    loaded += chunk.length;
    job.showProgress(loaded / total, `${megabytes(loaded)} of ${megabytes(total)}`);
    output.enqueue(chunk);
  };
  job.say(`Downloading ${TITLES[name]}…`);
  const files: Files = new Map();
  for (const [file, size] of Object.entries(sizes)) {
    const { body, headers } = await fetchFile(`${name}/${file}`, { signal: job.signal });
    const counted = new Response(body!.pipeThrough(new TransformStream({ transform: countBytes })), { headers });
    const blob = await counted.blob().catch(() => undefined);
    if (blob?.size !== size) throw new Error(`the download of ${name}/${file} was cut short`);
    files.set(file, blob);
  }
  return files;
}
