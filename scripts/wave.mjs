/** A .wav file of one channel of 16-bit integers. `samples` are from -1 to 1. */
export function wave(samples, rate = 16_000) {
  const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const chunk = (name, ...parts) => Buffer.concat([Buffer.from(name), words(Buffer.concat(parts).length), ...parts]);
  const [integers, channels, bytesPerSample] = [1, 1, 2];
  const format = words(integers | (channels << 16), rate, bytesPerSample * rate, bytesPerSample | (16 << 16));
  const data = Int16Array.from(samples, (sample) => Math.min(sample * 2 ** 15, 2 ** 15 - 1));
  return chunk('RIFF', Buffer.from('WAVE'), chunk('fmt ', format), chunk('data', Buffer.from(data.buffer)));
}
