// The scripts in this folder are joined into one module, in the order that page.html lists them.
// This one reads the run, which the page holds compressed.

const SEED = "c0";
const packed = JSON.parse(document.getElementById("data").textContent);

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const run = await unpack(packed.run);
const columnOf = new Map(run.tasks.map((task, column) => [task.id, column]));
const isCandidate = (id) => Object.hasOwn(packed.candidates, id);
const nameOf = (id) => (id === SEED ? "the seed" : id);

/** Oldest first. */
function ancestorsOf(id) {
  const found = new Set(run.parents[id]);
  for (const ancestor of found) run.parents[ancestor].forEach((parent) => found.add(parent));
  return Object.keys(run.parents).filter((other) => found.has(other));
}

const unpacked = new Map();
function candidateData(id) {
  if (!unpacked.has(id)) unpacked.set(id, unpack(packed.candidates[id]));
  return unpacked.get(id);
}

/** How a candidate did on a task, or undefined if it did not run it. */
function resultOf(candidate, column) {
  if (!Object.hasOwn(candidate.results, column)) return undefined;
  const [part, numbers] = candidate.results[column];
  const passages = numbers.map((number) => candidate.passages[number]);
  return { part, passages: passages.map(([kind, label, text]) => ({ kind, label, text })) };
}
