// Shows the view that the address names, and starts the page.

const REFRESH_MS = 5000;
const runTitle = document.title;
let shown = {}; // the view on the screen, its candidate and its link

async function drawOverview() {
  if (byId("overview").hidden) return;
  fitGrid();
  await drawCharts();
}

function showSwitches(address, base) {
  const point = (link, changes, isCurrent) => {
    link.href = linkTo({ ...TRACE_CLOSED, nearby: "", ...changes });
    link.ariaCurrent = isCurrent ? "true" : null;
  };
  const [change, tasks] = byId("panel").querySelectorAll("[data-tab]");
  point(change, { tasks: "", part: "", find: "" }, !address.tasks);
  point(tasks, { tasks: address.tasks ?? "failing" }, address.tasks);
  for (const link of byId("panel").querySelectorAll("[data-against]")) {
    point(link, { against: link.dataset.against }, link.dataset.against === base);
  }
}

function showNearby({ nearby = "" }) {
  const links = nearby.split(" ").filter(isCandidate).flatMap((id) => [" ", element("a", { href: `#${id}` }, id)]);
  byId("nearby").replaceChildren("Other candidates at the same point of the chart:", ...links);
  byId("nearby").hidden = !links.length;
}

function showCandidate(address, candidate, base) {
  byId("chooser").value = address.id;
  // These two are the only markup that the data holds, and they were escaped when they were rendered.
  if (shown.id !== address.id) byId("panel").innerHTML = candidate.view;
  byId("change").innerHTML = address.tasks ? "" : candidate.comparisons[base];
  byId("change").hidden = Boolean(address.tasks);
  byId("tasks").hidden = !address.tasks;
  if (address.tasks) showTasks(address, candidate, base);
  showSwitches(address, base);
  showNearby(address);
}

async function showAddress() {
  const address = currentAddress();
  const link = linkTo(TRACE_CLOSED);
  const scrolled = history.state?.scrolled;
  const view = !address.id ? "overview" : isCandidate(address.id) ? "candidate" : "missing";
  const candidate = view === "candidate" && (await candidateData(address.id));
  if (link !== linkTo(TRACE_CLOSED)) return; // a later click has overtaken this one
  const bases = candidate ? Object.keys(candidate.comparisons) : [SEED];
  const base = bases.includes(address.against) ? address.against : bases[0];

  // Opening or closing a trace leaves the view behind it alone, and so keeps the keyboard's place.
  if (link !== shown.link) {
    for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view;
    document.title = address.id ? `${address.id} · ${runTitle}` : runTitle;
    if (candidate) showCandidate(address, candidate, base);
    else if (view === "missing") byId(view).querySelector("span").textContent = address.id;
    else await drawOverview();
    const isNewView = address.id !== shown.id;
    if (isNewView || scrolled !== undefined) scrollTo(0, scrolled ?? 0);
    if (shown.link && document.activeElement !== byId("chooser")) keepFocus(view, address, isNewView);
    shown = { id: address.id, link };
  }
  await showTrace(currentAddress(), base);
}

/** A link that was followed may be gone now. The keyboard then goes on from what it led to. */
function keepFocus(view, address, isNewView) {
  if (!isNewView && document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  const firstTask = view === "candidate" && address.tasks && byId("task-list").querySelector("a");
  (firstTask || byId(view).querySelector("h1")).focus({ preventScroll: history.state?.scrolled !== undefined });
}

function filterProposals({ target }) {
  for (const row of byId("unkept").querySelectorAll("li")) row.hidden = !matches(row.textContent, target.value);
}

function refreshUnlessBusy() {
  if (!byId("trace").open && !document.activeElement.matches("input, select")) location.reload();
}

buildGrid();
followAddress();
listenToTaskFilters();
listenToTrace();
Object.keys(run.charts).forEach(listenToChart);
addEventListener("addresschange", showAddress);
addEventListener("resize", drawOverview);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawOverview);
byId("chooser").addEventListener("change", ({ target }) => go(linkTo({ id: target.value, against: "", nearby: "" })));
byId("find-proposal")?.addEventListener("input", filterProposals);
document.addEventListener("click", ({ target }) => target.matches("[data-copy]") && copyCommand(target));
if ("refreshing" in document.body.dataset) setInterval(refreshUnlessBusy, REFRESH_MS);

await showAddress();
document.body.dataset.ready = "";
