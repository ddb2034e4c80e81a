// Generated from src/bindings by: node scripts/build.mjs --quick --wasm=gpu

/**
 * Called by a worker, on its own instance and stack.
 */
export function serve(lane: number): void;

/**
 * Loading it on a device uses it up.
 */
export class RawParsedModel {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * Gives it the file for one of those.
     */
    attach(index: number, file: RawFile): void;
    describe(): RawSignature[];
    /**
     * The files of weights that the model names.
     */
    external_paths(): string[];
    static parse(file: RawFile, memory_limit: number): RawParsedModel;
    /**
     * With -1 for any length.
     */
    resize_input(tensor: number, dims: Int32Array | number[]): void;
}

/**
 * Reserves a worker's stack for good, and gives its top. Workers themselves never allocate.
 */
export function allocate_stack(): number;

/**
 * The first call into a new instance.
 */
export function connect(host: Host, clock: Performance): void;

/**
 * Writes one matrix of weights from the bytes of its operands.
 */
export function weigh(query_bytes: Uint8Array, key_bytes: Uint8Array, queries: number, keys: number, transposed: boolean, beta: number, weights: Uint8Array): void;

// An index into a program's buffers, or into its weights.
export interface RawPlace {
    is_weight: bool;
    index: usize;
}

// An input or an output of a program.
export interface RawBuffer {
    index: usize;
    shape: Vec<usize>;
}

// An input or an output.
export interface RawPort {
    name: String;
    tensor: usize;
    dtype: String;
    // With -1 for any length. There is none if any rank will do.
    shape: Option<Vec<i32>>;
    axis_names: Vec<String>;
    quantization: Option<RawQuantization>;
    // The name of a file that is packed in the model.
    labels: Option<String>;
    // Of bytes from 0 to 255.
    normalization: Option<RawNormalization>;
}

// Attention's weights. The operands are each matrix of queries, and then each of keys.
export interface RawPostponed {
    shape: Vec<usize>;
    matrices: usize;
    queries: usize;
    keys: usize;
    transposed: bool;
    beta: f32;
}

// One step of a run.
export interface RawStep {
    name: String;
    op: String;
    kernel: String;
    ms: f64;
    work: f64;
}

// See `Program` in src/gpu/mod.rs.
export interface RawProgram {
    shaders: Vec<String>;
    buffers: Vec<f64>;
    weights: Vec<RawWeight>;
    dispatches: Vec<RawDispatch>;
    inputs: Vec<RawBuffer>;
    outputs: Vec<RawBuffer>;
}

export class RawGpuModel {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    /**
     * `shapes` holds the rank and the dimensions of each input in turn. Without them, the declared ones are taken.
     */
    compile(signature: number, shapes?: Uint32Array | number[] | null): RawProgram;
    describe(): RawSignature[];
    /**
     * A shader between a tensor and a texture.
     */
    static image_shader(dtype: string, texels: 'float' | 'sint' | 'uint' | 'external', draws: boolean): string;
    /**
     * The rest are the fields of `Target`.
     */
    static load(parsed: RawParsedModel, precision: 'Full' | 'Packed' | 'Native', buffer_bytes: number, bindings: number, workgroups: number, is_software: boolean): RawGpuModel;
    /**
     * Fills the bytes of one of the last program's weights. They are made for this call, and freed after it.
     */
    write_weight(index: number, into: Uint8Array): void;
}

export class RawModel {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    address(): number;
    carry(output: number, input: number): void;
    describe(): RawSignature[];
    /**
     * Fills an input from RGBA bytes.
     */
    image(tensor: number, rank: number, pixels: RawFile, conversion: RawConversion): void;
    /**
     * Gives the address at which to write the values.
     */
    input(tensor: number, rank: number): number;
    /**
     * Sets the outputs that later runs leave out, and whether they postpone those that they can.
     */
    leave_out(tensors: Uint32Array | number[], postpones: boolean): void;
    static load(parsed: RawParsedModel, threads: number, entropy: number): RawModel;
    /**
     * The address at which JS writes the dimensions of an input of that rank, and finds those of an output.
     */
    mailbox(rank: number): number;
    memory(): number;
    /**
     * Gives the address of values that start, along every axis, with the output's. Their dimensions go to the mailbox.
     */
    output(tensor: number): number;
    /**
     * Writes the dimensions of an output to the mailbox, and gives its rank.
     */
    output_shape(tensor: number): number;
    /**
     * If there is one, `output` gives its operands.
     */
    postponed(output: number): RawPostponed | undefined;
    /**
     * Runs, and times each step.
     */
    profile(signature: number): RawStep[];
    /**
     * Gives whether the abandoned run can be made again.
     */
    recover(): boolean;
    reset(): void;
    run(signature: number): void;
    /**
     * Takes over the model at that `address`, whose call was abandoned. `recover` must come next.
     */
    static salvage(address: number): RawModel;
    starts_with(output: number): number | undefined;
}

export class RawRegistry {
    private constructor();
    free(): void;
    [Symbol.dispose](): void;
    address(): number;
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
    /**
     * Takes over the tensors and the mailbox of the registry at that `address`, whose call was abandoned.
     */
    static salvage(address: number): RawRegistry;
}

export interface Host {
    error(code: import('./constants.js').EngineErrorCode, message: string): Error;
    abandonCall(): never;
}

export interface RawConversion {
    readonly x: RawPlacement;
    readonly y: RawPlacement;
    readonly channels: number;
    readonly isPlanar: boolean;
    readonly scale: readonly number[];
    readonly offset: readonly number[];
}

export interface RawDispatch {
    shader: usize;
    parameters: Vec<u32>;
    bindings: Vec<RawPlace>;
    workgroups: Vec<usize>;
    // These four are as in a `RawStep`.
    name: String;
    op: String;
    kernel: String;
    work: f64;
    // Starts a message about its node: `node 12 (GATHER): `.
    place: String;
}

export interface RawFile {
    readonly size: number;
    read(at: number, into: Uint8Array): void;
    discard(start: number, end: number): void;
}

export interface RawNormalization {
    mean: Vec<f32>;
    std: Vec<f32>;
}

export interface RawPlacement {
    readonly source: number;
    readonly target: number;
    readonly start: number;
    readonly length: number;
}

export interface RawQuantization {
    scale: f32;
    zero_point: i32;
}

export interface RawSignature {
    key: String;
    inputs: Vec<RawPort>;
    outputs: Vec<RawPort>;
    // Whether Whippet has all that it needs.
    can_run: bool;
}

export interface RawWeight {
    id: usize;
    bytes: f64;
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
