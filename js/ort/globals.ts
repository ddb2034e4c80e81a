/** The instances of a global class, in a project that has its types. */
export type Global<Name extends string, Otherwise = unknown> =
  typeof globalThis extends Record<Name, { prototype: infer Instance }> ? Instance : Otherwise;
