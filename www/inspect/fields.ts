// A field for all that a model's inputs leave open: dynamic dimensions, and the value of ids, masks and lengths.
import type { TensorInfo } from 'whippet-ml/lite';
import { Refusal } from '../activity.js';
import { element } from '../dom.js';

/** 256 MB as float32. */
const MAX_ELEMENTS = 2 ** 26;
/** A picture of one pixel is too small for most networks. */
const PICTURE_SIDE = 224;

/** An input is noise, unless it has a `fill`. */
export interface Feed {
  shape: number[];
  fill?: number;
}

function firstLength({ shape }: TensorInfo, axis: number): number {
  const isPicture = shape.length === 4 && [shape[1], shape[3]].some((channels) => channels === 1 || channels === 3);
  return isPicture && axis > 0 ? PICTURE_SIDE : 1;
}

export class Fields {
  /** By label. Dimensions that the file gives one name share a field. */
  readonly #fields = new Map<string, HTMLInputElement>();
  readonly labels: HTMLElement[];
  readonly #readers: (() => Feed)[];

  constructor(inputs: readonly TensorInfo[]) {
    this.#readers = inputs.map((input) => {
      const readShape = input.anyRank ? this.#anyShape(input) : this.#shape(input);
      // Noise would be out of range as an id or a length.
      const readFill = /int(32|64)$/.test(input.dtype) ? this.#number(`${input.name} is all`, 1) : undefined;
      return () => ({ shape: readShape(), fill: readFill?.() });
    });
    this.labels = [...this.#fields].map(([label, field]) => element('label', '', element('code', '', label), field));
  }

  read(): Feed[] {
    const feeds = this.#readers.map((read) => read());
    const elements = feeds.reduce((sum, { shape }) => sum + shape.reduce((count, length) => count * length, 1), 0);
    if (elements > MAX_ELEMENTS)
      throw new Refusal(`the inputs have ${elements} elements, and the most here is ${MAX_ELEMENTS}`);
    return feeds;
  }

  #field(label: string, attributes: object): HTMLInputElement {
    if (!this.#fields.has(label)) this.#fields.set(label, Object.assign(element('input', ''), attributes));
    return this.#fields.get(label)!;
  }

  #number(label: string, value: number, min = ''): () => number {
    const field = this.#field(label, { type: 'number', required: true, min, value: String(value) });
    return () => {
      if (!field.validity.valid) throw new Refusal(`${label}: ${field.validationMessage}`);
      return field.valueAsNumber;
    };
  }

  #shape(input: TensorInfo): () => number[] {
    const readers = input.shape.map((length, axis) => {
      if (length >= 0) return () => length;
      return this.#number(input.axisNames?.[axis] || `${input.name}, axis ${axis}`, firstLength(input, axis), '0');
    });
    return () => readers.map((read) => read());
  }

  /** It starts empty, which is a scalar. */
  #anyShape({ name }: TensorInfo): () => number[] {
    const field = this.#field(`${name}, shape`, { placeholder: 'as in 2, 3' });
    return () => {
      if (!/^[\d\s,x×]*$/.test(field.value)) throw new Refusal(`the shape of ${name} must be lengths, as in 2, 3`);
      return field.value.match(/\d+/g)?.map(Number) ?? [];
    };
  }
}
