// Writes attributes as the flat list of doubles that src/bindings/wire reads.

/** Writes at `at`, and gives the position after. The engine refuses a call that ran past the mailbox's end. */
export type Writer<T> = (wire: Float64Array, at: number, value: T) => number;

export function writeNumber(wire: Float64Array, at: number, value: number): number {
  wire[at] = value;
  return at + 1;
}

// Lists come in too many kinds for an iterator to be quick.

export function writeNumbers(wire: Float64Array, at: number, values: readonly number[]): number {
  wire[at++] = values.length;
  for (let index = 0; index < values.length; index++) wire[at++] = values[index]!;
  return at;
}

export function writeList<T>(wire: Float64Array, at: number, items: readonly T[], writeItem: Writer<T>): number {
  wire[at++] = items.length;
  for (let index = 0; index < items.length; index++) at = writeItem(wire, at, items[index]!);
  return at;
}
