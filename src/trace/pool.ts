import { type JsonObject, sameJson } from "../base/json.ts";

/** A list of pool entries, as ranges of `[first index, count]`. A context that only grows stays one or two ranges. */
export type Refs = [number, number][];

/** A request body whose top-level lists, and long strings, are in the pool. Fields keep their order. */
export type PooledBody = Record<string, { list: Refs } | { ref: number } | { value: unknown }>;

const LONG_STRING = 200;

function indexesIn(refs: Refs): number[] {
  const indexes: number[] = [];
  for (const [first, count] of refs) for (let n = 0; n < count; n++) indexes.push(first + n);
  return indexes;
}

/** Gives each distinct value an index, and reports a value only the first time that it is seen. */
export class Pool {
  readonly #indexes = new Map<string, number>();
  readonly #values: unknown[] = [];
  readonly #onNew: (value: unknown) => void;

  constructor(onNew: (value: unknown) => void) {
    this.#onNew = onNew;
  }

  add(value: unknown): number {
    const json = JSON.stringify(value);
    let index = this.#indexes.get(json);
    if (index === undefined) {
      index = this.#values.push(value) - 1;
      this.#indexes.set(json, index);
      this.#onNew(value);
    }
    return index;
  }

  /** `earlier` is the same list in the previous call. Most entries repeat it, and comparing them is much cheaper than looking them up. */
  addList(values: unknown[], earlier: Refs = []): Refs {
    const guesses = indexesIn(earlier);
    const refs: Refs = [];
    for (const [at, value] of values.entries()) {
      const guess = guesses[at];
      const index = guess !== undefined && sameJson(value, this.#values[guess]) ? guess : this.add(value);
      const last = refs.at(-1);
      if (last && last[0] + last[1] === index) last[1]++;
      else refs.push([index, 1]);
    }
    return refs;
  }

  /** `known` has the body's lists that were just added, so that their messages are not compared twice. */
  addBody(body: JsonObject, known: [list: unknown[], refs: Refs][]): PooledBody {
    const pooled = (value: unknown): PooledBody[string] => {
      if (!Array.isArray(value))
        return typeof value === "string" && value.length > LONG_STRING ? { ref: this.add(value) } : { value };
      const same = known.find(([list]) => list.length === value.length && list.every((item, at) => item === value[at]));
      return { list: same?.[1] ?? this.addList(value) };
    };
    return Object.fromEntries(Object.keys(body).map((field) => [field, pooled(body[field])]));
  }
}

export const countRefs = (refs: Refs): number => refs.reduce((sum, [, count]) => sum + count, 0);

/** The caller says what kind of entries the refs stand for. */
export function resolveRefs<Entry>(pool: unknown[], refs: Refs): Entry[] {
  return refs.flatMap(([first, count]) => pool.slice(first, first + count)) as Entry[];
}

export function resolveBody(pool: unknown[], body: PooledBody): JsonObject {
  return Object.fromEntries(
    Object.entries(body).map(([field, held]) => {
      if ("list" in held) return [field, resolveRefs(pool, held.list)];
      return [field, "ref" in held ? pool[held.ref] : held.value];
    }),
  );
}
