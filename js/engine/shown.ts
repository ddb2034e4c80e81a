// How a message names a value of the caller's, which may be anything.

export const kindOf = (value: unknown): string => Object.prototype.toString.call(value).slice(8, -1);

/** An object goes by its kind, since making a string of it can throw. */
export const shown = (value: unknown): string => (Object(value) === value ? kindOf(value) : String(value));
