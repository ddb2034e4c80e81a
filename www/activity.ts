// A section's line of status, with a progress bar, and buttons to cancel its job or to try it again.
import { byId, element } from './dom.js';
import { messageOf } from './format.js';

/** Work in progress. Once `signal` is aborted, what the job says is no longer shown. */
export interface Job {
  signal: AbortSignal;
  say(text: string): void;
  /** Says that, and hides the progress bar: the job goes on, but the visitor no longer waits for it. */
  settle(text: string): void;
  /** `share` is from 0 to 1. */
  showProgress(share: number, detail?: string): void;
}

/** A failure that a second try would only repeat. */
export class Refusal extends Error {}

/** A script that did not arrive. Some browsers will not ask for it again until the page is reloaded. */
export class LostScript extends Error {}

export class Activity {
  readonly #status = Object.assign(element('p', 'status'), { role: 'status' });
  readonly #progress = Object.assign(element('progress', ''), { ariaLabel: 'Progress' });
  readonly #detail = element('span', 'detail');
  readonly #cancel = Object.assign(element('button', 'cancel', 'Cancel'), { type: 'button' });
  readonly #retry = Object.assign(element('button', 'retry'), { type: 'button', hidden: true });
  readonly #meter = Object.assign(element('div', 'meter', this.#progress, this.#detail, this.#cancel), {
    hidden: true,
  });
  #current: AbortController | undefined;

  /** Fills the element with that id. */
  constructor(id: string) {
    byId(id).append(this.#status, this.#meter, this.#retry);
    this.#cancel.onclick = () => {
      this.stop();
      this.say('Cancelled.');
    };
  }

  get isBusy(): boolean {
    return this.#current !== undefined;
  }

  say(text: string, isProblem = false): void {
    this.#status.textContent = text;
    this.#status.classList.toggle('problem', isProblem);
    this.#progress.removeAttribute('value');
    this.#detail.textContent = '';
  }

  stop(): void {
    this.#current?.abort();
    this.#rest();
  }

  /** Stops the job before it. `work` gives the last status. If it throws, the status is `failure` and the reason. */
  async run(failure: string, work: (job: Job) => Promise<string>): Promise<void> {
    this.stop();
    const { signal } = (this.#current = new AbortController());
    this.say('');
    this.#meter.hidden = false;
    try {
      const outcome = await work({
        signal,
        say: (text) => signal.aborted || this.say(text),
        settle: (text) => signal.aborted || this.#settle(text),
        showProgress: (share, detail = '') => signal.aborted || this.#showProgress(share, detail),
      });
      if (signal.aborted) return;
      this.#rest();
      this.say(outcome);
    } catch (error) {
      if (signal.aborted) return;
      this.#rest();
      this.say(`${failure}: ${messageOf(error)}`, true);
      this.#retry.hidden = error instanceof Refusal;
      this.#retry.textContent = error instanceof LostScript ? 'Reload the page' : 'Try again';
      this.#retry.onclick = () => (error instanceof LostScript ? location.reload() : this.run(failure, work));
    }
  }

  #settle(text: string): void {
    this.say(text);
    this.#meter.hidden = true;
  }

  #showProgress(share: number, detail: string): void {
    this.#progress.value = share;
    this.#detail.textContent = detail;
  }

  #rest(): void {
    this.#current = undefined;
    this.#meter.hidden = this.#retry.hidden = true;
  }
}
