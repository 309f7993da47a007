/**
 * A response whose text is at hand. A real one wraps its body in a web stream, which costs more than all the rest of a
 * mock call. This is for `lab`'s own client, which reads nothing but `text()` and `body`.
 */
export class WholeResponse extends Response {
  readonly #text: string;

  constructor(text: string, init: ResponseInit) {
    super(null, init);
    this.#text = text;
  }

  override get body(): Response["body"] {
    return new Response(this.#text).body;
  }

  override async text(): Promise<string> {
    return this.#text;
  }
}
