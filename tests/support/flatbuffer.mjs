// Writes FlatBuffers and FlexBuffers, front to back, so that tests can make model files.
const SCALARS = {
  byte: Int8Array,
  int: Int32Array,
  long: BigInt64Array,
  float: Float32Array,
};

/** A scalar field. Any other is a typed array, a string, a `table`, or an array of tables. */
export const scalar = (type, value) => ({ scalar: SCALARS[type].of(type === 'long' ? BigInt(value) : Number(value)) });
export const byte = (value) => scalar('byte', value);
export const int = (value) => scalar('int', value);

/** Fields go by their place in the schema, and undefined ones are left out. A table that is used twice is shared. */
export const table = (...fields) => ({ fields });

export const bytesOf = (view) => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

export function flatbuffer(root, identifier) {
  const [chunks, patches, places] = [[], [], new Map()];
  let size = 0;
  const put = (view) => (chunks.push([size, bytesOf(view)]), (size += view.byteLength) - view.byteLength);
  const align = (to, ahead = 0) => (size += (to - ((size + ahead) % to)) % to);
  const refer = (value) => patches.push([put(new Int32Array(1)), value]);

  function writeTable({ fields }) {
    const slots = new Uint16Array(2 + fields.length);
    align(2);
    const vtable = put(slots);
    align(8);
    const start = put(Int32Array.of(size - vtable));
    fields.forEach((field, index) => {
      if (field === undefined) return;
      align(field.scalar?.byteLength ?? 4);
      slots[2 + index] = size - start;
      if (field.scalar) put(field.scalar);
      else refer(field);
    });
    slots.set([slots.byteLength, size - start]);
    return start;
  }

  function writeVector(value) {
    const items = typeof value === 'string' ? new TextEncoder().encode(value) : value;
    align(Array.isArray(items) ? 4 : 16, 4);
    const start = put(Int32Array.of(items.length));
    if (Array.isArray(items)) items.forEach(refer);
    else put(items);
    size += typeof value === 'string' ? 1 : 0;
    return start;
  }

  refer(root);
  put(new TextEncoder().encode(identifier));
  // Offsets only point ahead, so an object that was written earlier is written again.
  for (const patch of patches) {
    const [at, value] = patch;
    if (!(places.get(value) > at)) places.set(value, value.fields ? writeTable(value) : writeVector(value));
    patch.push(places.get(value));
  }
  const file = new Uint8Array(size);
  for (const [at, bytes] of chunks) file.set(bytes, at);
  const view = new DataView(file.buffer);
  for (const [at, , target] of patches) view.setUint32(at, target - at, true);
  return file;
}

/** A FlexBuffer map of numbers, flags and arrays of integers, four bytes wide. */
export function flexMap(entries) {
  const keys = Object.keys(entries).sort();
  const names = new TextEncoder().encode(keys.map((key) => `${key}\0`).join(''));
  const lists = keys.flatMap((key) => (Array.isArray(entries[key]) ? [entries[key].length, ...entries[key]] : []));
  let listAt = Math.ceil(names.length / 4) * 4;
  const keysAt = listAt + 4 * lists.length + 4;
  const valuesAt = keysAt + 4 * keys.length + 12;
  const rootAt = Math.ceil((valuesAt + 5 * keys.length) / 4) * 4;
  const bytes = new Uint8Array(rootAt + 6);
  const view = new DataView(bytes.buffer);
  const word = (at, value) => view.setInt32(at, value, true);
  bytes.set(names);
  lists.forEach((value, index) => word(listAt + 4 * index, value));
  word(keysAt - 4, keys.length);
  keys.reduce((nameAt, key, index) => {
    const [value, at] = [entries[key], valuesAt + 4 * index];
    const type = Array.isArray(value) ? 11 : typeof value === 'boolean' ? 26 : Number.isInteger(value) ? 1 : 3;
    word(keysAt + 4 * index, keysAt + 4 * index - nameAt);
    view[type === 3 ? 'setFloat32' : 'setInt32'](at, Number(value), true);
    if (Array.isArray(value)) {
      word(at, at - listAt - 4);
      listAt += 4 + 4 * value.length;
    }
    bytes[valuesAt + 4 * keys.length + index] = (type << 2) | 2;
    return nameAt + key.length + 1;
  }, 0);
  [valuesAt - 12 - keysAt, 4, keys.length].forEach((value, index) => word(valuesAt - 12 + 4 * index, value));
  word(rootAt, rootAt - valuesAt);
  bytes.set([(9 << 2) | 2, 4], rootAt + 4);
  return bytes;
}
