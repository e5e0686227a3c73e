// The dialog that shows a candidate's trace on a task beside the seed's, or beside a parent's.

const FOLDED = { example: "example turn", earlier: "earlier turn" };

function passageElement({ kind, label, text }) {
  return element("div", { className: kind }, element("b", {}, label), text && element("pre", {}, text));
}

/** The passages in groups. A new one starts wherever `key` changes. */
function runsOf(passages, key) {
  const runs = [];
  for (const passage of passages) {
    if (runs.length && key(runs.at(-1)[0]) === key(passage)) runs.at(-1).push(passage);
    else runs.push([passage]);
  }
  return runs;
}

function fold(summary, children, open = false) {
  return element("details", { open }, element("summary", {}, summary), ...children);
}

function callElements(passages) {
  const count = (group, test) => group.filter(test).length;
  const elements = runsOf(passages, ({ kind }) => kind).flatMap((group) => {
    const noun = FOLDED[group[0].kind];
    const turns = count(group, ({ label }) => label === "assistant");
    return noun ? fold(counted(turns, noun), group.map(passageElement)) : group.map(passageElement);
  });
  const isWide = matchMedia("(min-width: 701px)").matches;
  return fold(counted(count(passages, ({ kind }) => kind === "call"), "model call"), elements, isWide);
}

const hasRun = (id, column) => Object.hasOwn(run.scores[id], column);

async function traceSide(id, column, remark) {
  const heading = [element("h3", {}, scoreTag(id, run.scores[id][column])), element("p", {}, remark)];
  const isResult = ({ kind }) => kind === "heading" || kind === "fact";
  const parts = runsOf(resultOf(await candidateData(id), column)?.passages ?? [], isResult).flatMap((group) =>
    isResult(group[0]) ? group.map(passageElement) : callElements(group),
  );
  return element("div", {}, ...heading, ...parts);
}

/** The search runs few tasks on each candidate, so the oldest ancestor that ran this one stands in for `base`. */
function traceSides(id, base, column) {
  if (id === base) return [traceSide(id, column)];
  const other = [base, ...ancestorsOf(id)].find((candidate) => hasRun(candidate, column)) ?? base;
  const remark = other !== base && `This is ${id}’s oldest ancestor to run the task, as ${nameOf(base)} did not.`;
  return [traceSide(id, column), traceSide(other, column, remark)];
}

async function showTrace({ trace: id, task }, base) {
  const dialog = byId("trace");
  if (!id) return dialog.close();
  const column = columnOf.get(task);
  const isKnown = isCandidate(id) && column !== undefined;
  const sides = isKnown ? await Promise.all(traceSides(id, base, column)) : [];
  byId("trace-title").textContent = isKnown ? `Task ${task}` : `This run has no trace of ${id} on “${task ?? ""}”.`;
  byId("sides").replaceChildren(...sides);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function listenToTrace() {
  const dialog = byId("trace");
  dialog.addEventListener("click", ({ target }) => target.matches("dialog, #close-trace") && dialog.close());
  // Escape closes it too. If Back did, the address has moved on already.
  dialog.addEventListener("close", () => !dialog.open && currentAddress().trace && closeTrace());
}
