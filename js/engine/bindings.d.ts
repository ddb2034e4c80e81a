// Generated from src/bindings by: node scripts/build.mjs --quick --wasm=gpu

/**
 * A negative count ends the failures.
 */
export function heap_fail_after(count: number): void;

/**
 * Called by a worker, on its own instance and stack.
 */
export function serve(lane: number): void;

/**
 * Reserves a worker's stack for good, and gives its top. Workers themselves never allocate.
 */
export function allocate_stack(): number;

/**
 * The first call into a new instance.
 */
export function connect(host: Host, clock: Performance): void;

// One step of a run.
export interface RawStep {
    name: String;
    op: String;
    kernel: String;
    ms: f64;
    work: f64;
}

export class RawGpuModel {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * `dims` holds the dimensions of each input in turn. Without them, the declared ones are taken.
     */
    compile(signature: number, dims?: Uint32Array | number[] | null): any;
    describe(): any;
    /**
     * A shader between a tensor and a texture.
     */
    static image_shader(dtype: number, texels: number, draws: boolean): string;
    static load(file: Uint8Array, memory_limit: number, precision: number, buffer_bytes: number, bindings: number, workgroups: number, is_software: boolean): RawGpuModel;
    /**
     * Fills the bytes of one of the last program's weights.
     */
    write_weight(index: number, into: Uint8Array): void;
}

export class RawModel {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    describe(): any;
    /**
     * Gives the address at which to write the values.
     */
    input(tensor: number): number;
    static load(file: Uint8Array, threads: number, memory_limit: number, entropy: number): RawModel;
    /**
     * The address at which JS writes an input's shape and finds an output's.
     */
    mailbox(): number;
    memory(): number;
    /**
     * Gives the address of the values.
     */
    output(tensor: number): number;
    /**
     * Runs, and times each step.
     */
    profile(signature: number): RawStep[];
    reset(): void;
    run(signature: number): void;
}

export class RawRegistry {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Runs or records the call in the mailbox. Replies with each output's id, dtype, rank and dimensions, and gives
     * their number.
     */
    apply(length: number): number;
    static create(defers: boolean, threads: number): RawRegistry;
    /**
     * Replies with the tensor's dtype and number of elements.
     */
    describe(id: number): void;
    dispose_data(id: number): void;
    flush(): void;
    fresh_id(): number;
    /**
     * Like `describe`, and gives the address of the values.
     */
    locate(id: number): number;
    /**
     * The address at which JS writes a call and finds the reply.
     */
    mailbox(): number;
    num_operators(): number;
    num_tensors(): number;
    register_tensor(id: number, dtype: number, bytes: Uint8Array): void;
    rename(from: number, to: number): void;
}

export function heap_allocations(): number;

export function heap_live_bytes(): number;

export interface Host {
    error(code: import('./errors.js').ErrorCode, message: string): Error;
    terminateWorkers(): void;
}

type bool = boolean;
type f32 = number;
type f64 = number;
type i32 = number;
type u32 = number;
type usize = number;
type String = string;
type Option<T> = T | undefined;
type Vec<T> = T[];

export {};
