import { announce, button, element, showDialog } from "./dom.ts";

/** A page served over plain HTTP, as many CI servers do, has no `navigator.clipboard`, but may have the old command. */
function copyByCommand(text: string): boolean {
  let isCopied = false;
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
    isCopied = true;
  };
  document.addEventListener("copy", fill);
  const isAllowed = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return isAllowed && isCopied;
}

function offerToCopy(text: string, what: string): void {
  const box = element("textarea", "", [text]);
  box.readOnly = true;
  box.setAttribute("aria-label", what);
  showDialog(`This browser does not let the page copy ${what}. It is selected below, for you to copy.`, box);
  box.focus();
  box.select();
}

export async function copy(text: string, what: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    if (!copyByCommand(text)) return offerToCopy(text, what);
  }
  announce(`copied ${what}`);
}

export const copyButton = (label: string, make: () => [text: string, what: string]): HTMLElement =>
  button("unsearched", label, () => copy(...make()));
