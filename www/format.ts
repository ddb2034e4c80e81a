export const milliseconds = (ms: number): string => `${ms.toFixed(ms >= 100 ? 0 : ms >= 1 ? 1 : 2)} ms`;

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

export const megabytes = (bytes: number): string => `${Number((bytes / 1e6).toPrecision(bytes < 1e8 ? 2 : 3))} MB`;

export const percent = (share: number): string => `${100 * share}%`;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
