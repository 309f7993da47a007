import MarkdownIt from "markdown-it";
import { printable } from "../../base/text.ts";

// Raw HTML stays text. An image stays a link, so nothing loads.
const parser = new MarkdownIt({ html: false, breaks: true }).disable("image");
parser.validateLink = (url) => /^(https?|mailto):/i.test(url);
// Markdown takes the stars of 2*3*4 for emphasis, and would show 234.
parser.inline.ruler.before("emphasis", "times", (state, silent) => {
  if (state.pos === 0 || !/^\d\*\d$/.test(state.src.slice(state.pos - 1, state.pos + 2))) return false;
  if (!silent) state.pending += "*";
  state.pos++;
  return true;
});

const { rules } = parser.renderer;
// A scenario's name is an h2, so every heading of an answer is an h3 in the page's outline.
rules.heading_open = (tokens, at) => `<h3 class="${tokens[at]?.tag}">`;
rules.heading_close = () => "</h3>\n";
rules.table_open = () => '<div class="scroller" tabindex="0"><table>';
rules.table_close = () => "</table></div>\n";
rules.link_open = (tokens, at) => {
  const href = parser.utils.escapeHtml(String(tokens[at]?.attrGet("href")));
  return `<a href="${href}" title="${href}" rel="noreferrer">`;
};

/** The HTML of a text in Markdown, or nothing if that would only show the same text. */
export function markdownHtml(text: string): string | undefined {
  const html = parser.render(text);
  // An entity can stand for a character that would reorder the line.
  return /<(?!\/?p>|br>)/.test(html) ? printable(html) : undefined;
}
