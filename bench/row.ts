/** Prints one figure as a row of a Markdown table, beside its target if it has one. */
export function row(what: string, detail: string, value: number, atMost?: number): void {
  const target = atMost === undefined ? "" : `${atMost}${value <= atMost ? "" : " (missed)"}`;
  console.log(`| ${what} | ${detail} | ${value.toFixed(2)} | ${target} |`);
}

export const seconds = (value: number | undefined): string => `${value?.toFixed(2)} s`;
export const ms = (value: number | undefined): string => `${value?.toFixed(0)} ms`;
