// Writes attributes as the flat list of doubles that src/eager/wire.rs reads.

/** `MAILBOX_LENGTH` in src/bindings/registry.rs. */
export const MAILBOX_LENGTH = 1024;

/** An object stands for a struct, so its keys must be written in the order of the struct's fields. */
export type Attribute = number | boolean | string | readonly Attribute[] | { readonly [field: string]: Attribute };

const symbols = new Map<string, number>();

/** A name's 32-bit FNV-1a hash. */
function symbol(name: string): number {
  let hash = symbols.get(name);
  if (hash === undefined) {
    hash = 0x811c9dc5;
    for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193) >>> 0;
    symbols.set(name, hash);
  }
  return hash;
}

/** Writes at `at`, and gives the position after. The engine refuses a call that ran past the mailbox's end. */
export function encode(mailbox: Float64Array, at: number, value: Attribute): number {
  if (typeof value !== 'object') {
    mailbox[at] = typeof value === 'string' ? symbol(value) : Number(value);
    return at + 1;
  }
  if (Array.isArray(value)) {
    mailbox[at++] = value.length;
    // Lists come in too many kinds for an iterator to be quick.
    for (let index = 0; index < value.length; index++) {
      const item: Attribute = value[index];
      if (typeof item === 'number') mailbox[at++] = item;
      else at = encode(mailbox, at, item);
    }
  } else {
    for (const field in value) at = encode(mailbox, at, (value as Record<string, Attribute>)[field]!);
  }
  return at;
}
