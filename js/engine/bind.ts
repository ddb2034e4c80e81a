/**
 * Binds an object's methods and getters to it, so that they work behind a Proxy, such as the one that Vue's `ref` makes.
 * A Proxy passes itself as `this`, and has none of its target's private fields.
 */
export function bindMembers(object: object): void {
  const prototype = Object.getPrototypeOf(object) as object;
  for (const key of Reflect.ownKeys(prototype).filter((name) => name !== 'constructor')) {
    const { get, value, ...rest } = Object.getOwnPropertyDescriptor(prototype, key)!;
    Object.defineProperty(object, key, {
      ...rest,
      ...(get ? { get: get.bind(object) } : { value: value.bind(object) }),
    });
  }
}
