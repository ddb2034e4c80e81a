// Writes and reads Protocol Buffers, without a schema.

export const bytesOf = (array) => Buffer.from(array.buffer, array.byteOffset, array.byteLength);

function varint(value) {
  const bytes = [];
  for (let rest = BigInt.asUintN(64, BigInt(value)); bytes.length === 0 || rest > 0n; rest >>= 7n) {
    bytes.push(Number(rest & 127n) | (rest > 127n ? 128 : 0));
  }
  return Buffer.from(bytes);
}

/** Fields by their numbers. A value is an integer, { float }, a text, bytes, an array of those, or undefined. */
export function message(fields) {
  const field = (number, value) => {
    if (value === undefined) return [];
    if (value.float !== undefined) return [varint(8 * number + 5), bytesOf(Float32Array.of(value.float))];
    if (typeof value === 'number' || typeof value === 'bigint') return [varint(8 * number), varint(value)];
    const bytes = typeof value === 'string' ? Buffer.from(value) : value;
    return [varint(8 * number + 2), varint(bytes.length), bytes];
  };
  return Buffer.concat(
    Object.entries(fields).flatMap(([number, all]) => [all].flat().flatMap((one) => field(number, one))),
  );
}

/** The reverse of `message`. Each field is an array of bigints, { float } or bytes. */
export function fieldsOf(file) {
  const bytes = bytesOf(file);
  let at = 0;
  function integer() {
    const byte = bytes.readUInt8(at++);
    return byte < 128 ? BigInt(byte) : BigInt(byte - 128) | (integer() << 7n);
  }
  const take = (length) => bytes.subarray(at, (at += length));
  const readers = { 0: integer, 2: () => take(Number(integer())), 5: () => ({ float: take(4).readFloatLE() }) };
  const fields = {};
  while (at < bytes.length) {
    const key = Number(integer());
    (fields[key >> 3] ??= []).push(readers[key & 7]());
  }
  return fields;
}
