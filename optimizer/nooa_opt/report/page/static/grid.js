// Every candidate on every task. The canvas has a pixel for each cell and is stretched, so a million cells are cheap.

const ROW_PIXELS = 14;
const CELL_PIXELS = { least: 2, most: 28 };
const gridRows = Object.keys(run.scores);

function cellColour(score) {
  const [failed, passed] = [[232, 136, 58], [59, 130, 246]];
  return [...failed.map((channel, index) => channel + (passed[index] - channel) * score), 255];
}

function buildGrid() {
  const canvas = element("canvas", { width: run.tasks.length || 1, height: gridRows.length });
  const image = new ImageData(canvas.width, canvas.height);
  for (const [row, id] of gridRows.entries()) {
    for (const [column, score] of Object.entries(run.scores[id])) {
      image.data.set(cellColour(score), 4 * (row * canvas.width + Number(column)));
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
  // The keyboard has the same traces in each candidate's list of tasks, so these are no stops.
  const names = gridRows.map((id) => element("a", { href: `#${id}`, tabIndex: -1 }, id));
  const divider = element("hr", { hidden: run.searchTasks === run.tasks.length });
  byId("grid").append(element("div", {}, ...names), canvas, divider);

  const hint = byId("grid-caption").textContent;
  canvas.addEventListener("pointermove", (event) => {
    const cell = cellAt(canvas, event);
    byId("grid-caption").textContent = cell ? `${cell.id} scored ${cell.score} on: ${cell.task.gist}` : hint;
  });
  canvas.addEventListener("click", (event) => {
    const cell = cellAt(canvas, event);
    if (cell) go(linkTo({ trace: cell.id, task: cell.task.id }));
  });
}

function fitGrid() {
  const [names, canvas, divider] = byId("grid").children;
  const fitting = (byId("grid").clientWidth - names.offsetWidth - 1) / canvas.width;
  const cell = Math.max(CELL_PIXELS.least, Math.min(CELL_PIXELS.most, fitting));
  byId("grid").style.setProperty("--row", `${ROW_PIXELS}px`);
  Object.assign(canvas.style, { width: `${cell * canvas.width}px`, height: `${ROW_PIXELS * canvas.height}px` });
  const edge = names.offsetWidth + cell * run.searchTasks - 1;
  Object.assign(divider.style, { left: `${edge}px`, height: canvas.style.height });
  byId("grid-overflow").hidden = fitting >= CELL_PIXELS.least;
}

function cellAt(canvas, { clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  const column = Math.floor(((clientX - box.left) / box.width) * canvas.width);
  const id = gridRows[Math.floor((clientY - box.top) / ROW_PIXELS)];
  const score = run.scores[id]?.[column];
  return score === undefined ? undefined : { id, score, task: run.tasks[column] };
}
