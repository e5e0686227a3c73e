// A candidate's tasks as a list to filter and search. `before` is undefined if the other one did not run the task.

const MOST_ROWS = 500;
const ROW_FACT_CHARACTERS = 120;
const TASK_KINDS = new Map([
  ["failing", ({ score }) => score < 1],
  ["broken", ({ score, before }) => score < before],
  ["fixed", ({ score, before }) => score === 1 && score > before],
  ["improved", ({ score, before }) => score < 1 && score > before],
  ["all", () => true],
]);

function taskRows(id, candidate, base) {
  return Object.entries(run.scores[id]).map(([column, score]) => {
    const { part, passages } = resultOf(candidate, column);
    const facts = passages.filter(({ kind }) => kind === "fact");
    return { ...run.tasks[column], score, before: run.scores[base][column], part, facts };
  });
}

function taskItem(row, id, base) {
  const fact = (name) => {
    const text = row.facts.findLast(({ label }) => label === name)?.text;
    return text && `${name}: ${text.slice(0, ROW_FACT_CHARACTERS)}${text.length > ROW_FACT_CHARACTERS ? "…" : ""}`;
  };
  const about = [`${row.part} task ${row.id}`, fact("expected"), fact("answer"), fact("feedback")];
  return element(
    "li",
    {},
    element("a", { href: linkTo({ trace: id, task: row.id }) }, row.gist || row.id),
    element("span", {}, scoreTag(id, row.score), " ", base !== id && scoreTag(base, row.before)),
    element("p", { className: "muted" }, about.filter(Boolean).join(" · ")),
  );
}

function showTasks({ id, tasks, part = "", find = "" }, candidate, base) {
  const kind = TASK_KINDS.has(tasks) ? tasks : "all";
  byId("task-kind").value = kind;
  byId("task-part").value = part;
  if (byId("find-task").value !== find) byId("find-task").value = find;

  const all = taskRows(id, candidate, base);
  const isBroken = TASK_KINDS.get("broken");
  const isPaired = ({ before }) => before !== undefined;
  const rows = all
    .filter((row) => TASK_KINDS.get(kind)(row) && (!part || row.part === part))
    .filter((row) => matches([row.id, row.gist, ...row.facts.map(({ text }) => text)].join("\n"), find))
    .sort((one, other) => isBroken(other) - isBroken(one) || isPaired(other) - isPaired(one) || one.score - other.score);
  byId("task-list").replaceChildren(...rows.slice(0, MOST_ROWS).map((row) => taskItem(row, id, base)));

  const unrun = run.tasks.length - all.length;
  byId("task-count").textContent = [
    `${rows.length} of the ${counted(all.length, "task")} that ${id} ran.`,
    rows.length > MOST_ROWS ? `The first ${MOST_ROWS} are listed; search for the others.` : "",
    unrun ? `It did not run the other ${unrun} that this run used.` : "",
  ].join(" ");
}

function listenToTaskFilters() {
  for (const [control, part] of [["find-task", "find"], ["task-kind", "tasks"], ["task-part", "part"]]) {
    byId(control).addEventListener("input", ({ target }) => amendAddress({ [part]: target.value }));
  }
}
