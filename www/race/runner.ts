import { lap, type Contestant, type Enter, type Entry } from '../../bench/page/contestant.js';

/** What a worker exposes to run one of the benchmark's contestants. */
export function runner(contestants: Record<string, () => Promise<{ enter: Enter }>>) {
  let contestant: Contestant;
  return {
    async enter(name: string, entry: Entry) {
      contestant = await (await contestants[name]!()).enter(entry);
    },
    lap: (ms: number) => lap(contestant, ms),
  };
}

export type Runner = ReturnType<typeof runner>;
