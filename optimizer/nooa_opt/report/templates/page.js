const REFRESH_MS = 5000;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function showCandidate() {
  const asked = location.hash.slice(1);
  const id = Object.hasOwn(data.candidates, asked) ? asked : data.best;
  byId("chooser").value = id;
  const { panel } = await unpack(data.candidates[id]);
  // The panel was escaped when it was rendered. A later click may have overtaken this one.
  if (byId("chooser").value === id) byId("panel").innerHTML = panel;
}

async function openCandidate(id) {
  history.pushState(null, "", `#${id}`);
  await showCandidate();
  byId("candidate").scrollIntoView({ behavior: "smooth" });
}

async function openTrace(id, task) {
  const { traces } = await unpack(data.candidates[id]);
  if (!Object.hasOwn(traces, task)) return;
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const passages = traces[task].map(([kind, label, text]) => {
    const passage = element("div", { className: kind });
    passage.append(element("b", { textContent: label }), text && element("pre", { textContent: text }));
    return passage;
  });
  byId("passages").replaceChildren(...passages);
  byId("trace").showModal();
  byId("trace").scrollTop = 0;
}

function theme() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(name).trim();
  const axis = { gridcolor: colour("--line"), zeroline: false, automargin: true, title: { standoff: 8 } };
  return {
    layout: {
      font: { color: colour("--muted"), family: style.fontFamily, size: 12 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 10, r: 10, t: 24, b: 10 },
      xaxis: axis,
      yaxis: axis,
      legend: { orientation: "h", x: 0, y: 1.03, yanchor: "bottom", traceorder: "reversed" },
      hovermode: "closest",
      hoverlabel: { align: "left", bgcolor: colour("--card"), font: { color: colour("--text") } },
    },
  };
}

const charts = Object.entries(await unpack(data.charts));
const config = { responsive: true, displayModeBar: false, showTips: false };
const draw = () =>
  Promise.all(charts.map(([id, chart]) => Plotly.react(id, chart.data, { ...chart.layout, template: theme() }, config)));

await showCandidate();
await draw();
for (const [id, chart] of charts) {
  byId(id).on("plotly_click", ({ points: [point] }) =>
    id === "grid" ? openTrace(point.y, chart.layout.meta.tasks[point.pointIndex[1]]) : openCandidate(point.customdata),
  );
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
addEventListener("popstate", showCandidate);
byId("chooser").addEventListener("change", ({ target }) => openCandidate(target.value));
document.addEventListener("click", (event) => {
  const { target } = event;
  if (target === byId("trace")) target.close();
  if (target.matches("[data-task]")) openTrace(byId("chooser").value, JSON.parse(target.dataset.task));
  if (target.matches("a[href^='#']")) {
    event.preventDefault();
    openCandidate(target.hash.slice(1));
  }
});

if ("refreshing" in document.body.dataset) {
  scrollTo(0, history.state?.scrolled ?? 0);
  setInterval(() => {
    if (byId("trace").open) return;
    history.replaceState({ scrolled: scrollY }, "");
    location.reload();
  }, REFRESH_MS);
}
document.body.dataset.ready = "";
