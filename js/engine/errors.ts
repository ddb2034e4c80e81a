import type { EngineErrorCode } from './constants.js';

export type ErrorCode = EngineErrorCode | 'DISPOSED' | 'DEVICE_LOST';

/** The base of every error that Whippet throws. `code` is stable; the message is for people. */
export abstract class WhippetError extends Error {
  abstract readonly code: ErrorCode;
}

/** The model's file is damaged, or is not a model. */
export class InvalidModelError extends WhippetError {
  override readonly name = 'InvalidModelError';
  readonly code = 'INVALID_MODEL';
}

/** The request is valid, but Whippet or this environment cannot carry it out. */
export class UnsupportedError extends WhippetError {
  override readonly name = 'UnsupportedError';
  readonly code = 'UNSUPPORTED';
}

/** An argument, a shape, a dtype or an index is wrong. */
export class InvalidInputError extends WhippetError {
  override readonly name = 'InvalidInputError';
  readonly code = 'INVALID_INPUT';
}

/** Memory ran out. Existing tensors and models are intact, and work can go on once some are freed. */
export class OutOfMemoryError extends WhippetError {
  override readonly name = 'OutOfMemoryError';
  readonly code = 'OUT_OF_MEMORY';
}

/** One of the documented limits, or the caller's `memoryLimit`, would be passed. */
export class LimitExceededError extends WhippetError {
  override readonly name = 'LimitExceededError';
  readonly code = 'LIMIT_EXCEEDED';
}

/** The object was used after `dispose`. */
export class DisposedError extends WhippetError {
  override readonly name = 'DisposedError';
  readonly code = 'DISPOSED';
}

/** The GPU device was lost. The model cannot run again, but may be loaded anew. */
export class DeviceLostError extends WhippetError {
  override readonly name = 'DeviceLostError';
  readonly code = 'DEVICE_LOST';
}
