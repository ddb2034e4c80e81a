// Generated from src/bindings/wire by: UPDATE_GENERATED=1 cargo test --test generated

/** The engine knows a dtype by its index here. */
export const DTYPES = ['float32', 'float16', 'bool', 'int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64', 'complex64', 'float64'] as const;

export type EngineErrorCode = 'INVALID_MODEL' | 'UNSUPPORTED' | 'INVALID_INPUT' | 'OUT_OF_MEMORY' | 'LIMIT_EXCEEDED';

/** The numbers in a call to a registry, or in its reply. */
export const MAILBOX_LENGTH = 1024;

export const MAX_THREADS = 64;
