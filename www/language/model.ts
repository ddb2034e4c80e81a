// A model that is downloaded when it is first asked for, and then stays loaded in a worker.
import { Refusal, type Job } from '../activity.js';
import { byId } from '../dom.js';
import { download, locate, totalSize, type Download, type Files } from '../downloads.js';
import { megabytes } from '../format.js';
import { Remote } from '../rpc.js';
import { readFolder } from './folder.js';
import type { Task } from './library.js';
import type { Language, News } from './worker.js';

export class LanguageModel {
  #worker: Remote<Language, News> | undefined;

  /** `source` is one of the site's folders, or a visitor's files. */
  constructor(
    readonly task: Task,
    private source: Download | Files,
  ) {}

  /** Cancelling a call closes the worker. The next job then loads the model again, from the files that are kept. */
  async open(job: Job): Promise<Remote<Language, News>> {
    if (this.#worker?.isOpen) return this.#worker;
    await locate('transformers', job);
    if (typeof this.source === 'string') this.source = await download(this.source, job);
    const folder = readFolder(this.source);
    job.say('Loading the model…');
    const worker = new Remote<Language, News>('language/worker.js');
    await worker.start(job.signal, 'load', this.task, folder);
    return (this.#worker = worker);
  }

  close(): void {
    this.#worker?.close();
  }
}

/** Says in the element `id` how large a model is, or that the site lacks it. Resolves to whether it lacks it. */
export async function announce(id: string, name: Download): Promise<boolean> {
  try {
    await locate('transformers');
    byId(id).textContent = `${megabytes(totalSize(await locate(name)))}, downloaded when you first use it.`;
    return false;
  } catch (error) {
    // Any other failure may have passed by the time that the model is asked for.
    if (!(error instanceof Refusal)) return false;
    Object.assign(byId(id), { className: 'absent', textContent: `Not available: ${error.message}.` });
    return true;
  }
}
