/** An object of the same class with some members replaced. The original, which other results may share, is untouched. */
export function copyWith<T extends object>(original: T, members: object): T {
  return Object.assign(Object.create(Object.getPrototypeOf(original)), original, members);
}
