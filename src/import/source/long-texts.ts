// Moves long texts and large results to the end of the file, and refers to them by name, as in `LOGGED.systemPrompt`.
import { parseJson } from "../../base/json.ts";
import { type Code, field, literal, object, print, template, text, wrap } from "./code.ts";
import { identifierOf, Names } from "./names.ts";

const LONGEST_IN_PLACE = 240;
const MOST_LINES_IN_PLACE = 3;

const isLong = (value: string): boolean =>
  value.length > LONGEST_IN_PLACE || value.split("\n").length > MOST_LINES_IN_PLACE;

const inFull = (value: string): Code => (isLong(value) ? template(value) : text(value));

export class LongTexts {
  readonly #names = new Names();
  readonly #references = new Map<string, string>();
  readonly #fields: Code[] = [];

  get isEmpty(): boolean {
    return this.#fields.length === 0;
  }

  /** A string literal or, for a long text, a reference whose name is made from `about`. */
  text(value: string, about: string): Code {
    return isLong(value) ? this.#keep(`text ${value}`, about, () => template(value)) : text(value);
  }

  data(value: unknown, about: string): Code {
    return literal(value, (inner, key) => this.text(inner, `${about} ${key}`));
  }

  /** A tool result is written as data if the loop would serialise that data to exactly the logged text. */
  result(value: string, about: string): Code {
    const data = /^[[{]/.test(value) ? parseJson(value) : undefined;
    if (data === undefined || JSON.stringify(data) !== value) return this.text(value, about);
    return isLong(value) ? this.#keep(`data ${value}`, about, () => literal(data, inFull)) : literal(data);
  }

  /** The texts go in a function, because hoisting lets the top of the file call it. */
  source(): string {
    const fields = print(wrap("return ", object(this.#fields, true), ";"), "  ");
    return `/** The log's long texts. A backslash at the end of a line joins it to the next. */\nfunction longTexts() {\n${fields}\n}`;
  }

  #keep(key: string, about: string, write: () => Code): string {
    const known = this.#references.get(key);
    if (known) return known;
    const name = this.#names.take(identifierOf(about, "text"));
    this.#fields.push(field(name, write()));
    this.#references.set(key, `LOGGED.${name}`);
    return `LOGGED.${name}`;
  }
}
