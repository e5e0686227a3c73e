// Plotly only draws the charts. Its own pointer handling traps a phone's scrolling, and gives a click on a large
// point to a small one that is hidden under it.

const MOUSE_REACH = 6;
const FINGER_REACH = 16;
const MOST_NEARBY = 12;

function chartTheme() {
  const axis = { gridcolor: cssValue("--line"), zeroline: false, automargin: true, title: { standoff: 8 } };
  return {
    data: { scatter: [{ textfont: { color: cssValue("--text") } }] },
    layout: {
      font: { color: cssValue("--muted"), family: cssValue("font-family"), size: 12 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { l: 10, r: 14, t: 14, b: 10 },
      showlegend: false,
      xaxis: { ...axis, nticks: 5 },
      yaxis: axis,
    },
  };
}

function drawCharts() {
  const template = chartTheme();
  const draw = ([name, { data, layout }]) => {
    const size = { width: byId(name).clientWidth, height: byId(name).clientHeight };
    return Plotly.react(name, data, { ...structuredClone(layout), ...size, template }, { staticPlot: true });
  };
  return Promise.all(Object.entries(run.charts).map(draw));
}

/** The candidates at the pointer. The one that it is seen to be on comes first. */
function candidatesAt(chart, { clientX: x, clientY: y, pointerType }) {
  const reach = pointerType === "touch" ? FINGER_REACH : MOUSE_REACH;
  const found = [];
  for (const [layer, trace] of [...chart.querySelectorAll(".scatterlayer .trace")].entries()) {
    for (const mark of trace.querySelectorAll(".point, .textpoint")) {
      const box = mark.getBoundingClientRect();
      const isPoint = mark.matches(".point");
      const distance = Math.hypot(box.x + box.width / 2 - x, box.y + box.height / 2 - y);
      const inBox = box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
      // Being on a point counts most, then being on a label, and then being near a point.
      const rank = isPoint && distance <= box.width / 2 ? 2 + layer : !isPoint && inBox ? 1 : 0;
      if (rank || (isPoint && distance <= reach)) found.push({ id: mark.__data__.data, rank, distance });
    }
  }
  found.sort((one, other) => other.rank - one.rank || one.distance - other.distance);
  return [...new Set(found.map(({ id }) => id))];
}

function listenToChart(name) {
  const chart = byId(name);
  const caption = byId(`${name}-caption`);
  const hint = caption.textContent;
  chart.addEventListener("pointermove", (event) => {
    const [id] = candidatesAt(chart, event);
    caption.textContent = id ? run.captions[id] : hint;
    chart.style.cursor = id ? "pointer" : "";
  });
  chart.addEventListener("click", (event) => {
    const [id, ...nearby] = candidatesAt(chart, event);
    if (id) go(linkTo({ id, nearby: nearby.slice(0, MOST_NEARBY).join(" ") }));
  });
}
