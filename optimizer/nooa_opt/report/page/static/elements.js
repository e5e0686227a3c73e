// Small parts that the views share. Strings become text nodes, and are never read as markup.

const COPIED_MS = 2000;
const byId = (id) => document.getElementById(id);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const cssValue = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function scoreTag(id, score) {
  if (score === undefined) return element("span", { className: "tag" }, `${nameOf(id)}: not run`);
  const word = { 0: "failed", 1: "passed" }[score];
  return element("span", { className: `tag ${word ?? ""}` }, `${nameOf(id)}: ${word ?? score.toPrecision(2)}`);
}

/** Whether the text has every word of the query, in any case. */
function matches(text, query) {
  const lower = text.toLowerCase();
  return query.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}

async function copyCommand(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
}
