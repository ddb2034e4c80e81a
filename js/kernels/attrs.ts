// Readers that check an attribute. Null and undefined both ask for the default.
import { InvalidInputError } from '../engine/errors.js';
import type { Attrs, Shape } from './kernel.js';

export function fail(message: string): never {
  throw new InvalidInputError(message);
}

export const show = (shape: Shape): string => `[${shape}]`;

export function refuse(name: string, expected: string, value: unknown): never {
  const plain = (_: string, item: unknown) => (typeof item === 'bigint' || item !== item ? String(item) : item);
  const got = typeof value === 'object' && !Array.isArray(value) ? 'an object' : JSON.stringify(value, plain);
  return fail(`${name} must be ${expected}, but is ${got?.slice(0, 100) ?? 'missing'}`);
}

const isInteger = (value: unknown, min: number): value is number =>
  typeof value === 'number' && value === (value | 0) && value >= min;

export const ANY = -(2 ** 31);

const bound = (min: number) => (min === ANY ? '' : ` of at least ${min}`);

export function number(attrs: Attrs, name: string, fallback?: number): number {
  const value = attrs[name] ?? fallback;
  return typeof value === 'number' || typeof value === 'boolean' ? Number(value) : refuse(name, 'a number', value);
}

export function integer(attrs: Attrs, name: string, min: number, fallback?: number): number {
  const value = attrs[name] ?? fallback;
  return isInteger(value, min) ? value : refuse(name, `an integer${bound(min)}`, value);
}

export function flag(attrs: Attrs, name: string, fallback = false): boolean {
  const value = attrs[name] ?? fallback;
  return typeof value === 'boolean' || typeof value === 'number' ? !!value : refuse(name, 'true or false', value);
}

export function text(attrs: Attrs, name: string, fallback?: string): string {
  const value = attrs[name] ?? fallback;
  return typeof value === 'string' ? value : refuse(name, 'a string', value);
}

/** The first of the choices is the default. */
export function choice<const Choice extends string>(attrs: Attrs, name: string, choices: readonly Choice[]): Choice {
  const value = attrs[name] ?? choices[0];
  return choices.includes(value as Choice) ? (value as Choice) : refuse(name, `one of ${choices.join(', ')}`, value);
}

function integerList(name: string, value: unknown, min: number): Shape {
  const list = Array.isArray(value) ? value : value instanceof Int32Array ? [...value] : [value];
  for (const item of list) if (!isInteger(item, min)) refuse(name, `a list of integers${bound(min)}`, value);
  return list as Shape;
}

/** A lone integer is a list of one. The list may be the caller's own. */
export const integers = (attrs: Attrs, name: string, min: number, fallback?: Shape): Shape =>
  integerList(name, attrs[name] ?? fallback, min);

/** A positive integer for each of `count` axes, or one for all. */
export function tuple(attrs: Attrs, name: string, count: 2 | 3, fallback?: number): Shape {
  const value = attrs[name] ?? fallback;
  if (isInteger(value, 1)) return count === 2 ? [value, value] : [value, value, value];
  const list = integerList(name, value, 1);
  return list.length >= count ? list.slice(0, count) : refuse(name, `an integer or ${count} of them`, list);
}

/** How much to add, or to take, before and after each of `count` axes. */
export function pairs(attrs: Attrs, name: string, count: number): (readonly [number, number])[] {
  const value = attrs[name];
  const list = Array.isArray(value) ? Array.from(value, (pair) => integerList(name, pair, 0)) : undefined;
  if (list?.length !== count || list.some((pair) => pair.length !== 2)) refuse(name, `${count} pairs`, value);
  return list as [number, number][];
}

/** Resolves an axis that may count from the end. */
function resolveAxis(axis: number, rank: number): number {
  if (axis < -rank || axis >= rank) fail(`axis must be in range [-${rank}, ${rank}), but is ${axis}`);
  return axis < 0 ? axis + rank : axis;
}

/** Models give one axis as a list of one. */
export function axis(attrs: Attrs, name: string, rank: number, fallback = 0): number {
  const list = integerList(name, attrs[name] ?? fallback, ANY);
  return list.length === 1 ? resolveAxis(list[0]!, rank) : refuse(name, 'one axis', list);
}

/** By default, all of them. */
export function axes(attrs: Attrs, name: string, shape: Shape): number[] {
  if (attrs[name] == null) return shape.map((_, index) => index);
  return integers(attrs, name, ANY).map((index) => resolveAxis(index, shape.length));
}

export function expectRank(shape: Shape, rank: number, what: string): void {
  if (shape.length !== rank) fail(`${what} must have rank ${rank}, but has shape ${show(shape)}`);
}

export const sameShape = (a: Shape, b: Shape): boolean => a.length === b.length && a.every((dim, at) => dim === b[at]);

export function expectShape(shape: Shape, expected: Shape, what: string): void {
  if (!sameShape(shape, expected)) fail(`${what} must have shape ${show(expected)}, but has ${show(shape)}`);
}
