// Control characters but the line feed and the tab, the marks that reorder text, and halves of surrogate pairs.
const UNSEEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069\u2028\u2029\p{Cs}]/gu;

/** Text in which the characters that could steer a terminal, or disguise a line, stand as `\u001b` and its like. */
export function printable(text: string): string {
  return text.replace(UNSEEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
