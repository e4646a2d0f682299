// The curves over epsilon or budget, and strength against time.

// Okabe and Ito's colours for colour blindness, without the yellow. Each has a shape of its own.
const LEADERS = [
  { colour: "#0072b2", symbol: "circle", sign: "●", dash: "solid" },
  { colour: "#d55e00", symbol: "square", sign: "■", dash: "dash" },
  { colour: "#009e73", symbol: "triangle-up", sign: "▲", dash: "dot" },
  { colour: "#cc79a7", symbol: "diamond", sign: "◆", dash: "dashdot" },
  { colour: "#000000", symbol: "triangle-down", sign: "▼", dash: "solid" },
  { colour: "#e69f00", symbol: "star", sign: "★", dash: "dash" },
  { colour: "#56b4e9", symbol: "cross", sign: "✚", dash: "dot" },
];
const THE_REST = { colour: "#9aa5b1", symbol: "circle-open", sign: "○", dash: "solid" };

const CHARTS = {
  levels: {
    points: (entry) => entry.levels.map((level, e) => ({ ...level, x: DATA.levels[e] })),
    place: (x) => `${DATA.axis} ${x}`,
    axis: () => ({ title: { text: DATA.axis }, tickvals: DATA.levels.length <= 8 ? DATA.levels : undefined }),
  },
  time: {
    points: (entry) => [{ ...entry, x: entry.seconds }],
    place: (x) => `${x.toPrecision(3)} s per image`,
    axis: (entries) => {
      const powers = entries.map((entry) => Math.log10(Math.max(entry.seconds, 1e-6)));
      const range = [Math.floor(Math.min(...powers)) - 0.1, Math.ceil(Math.max(...powers)) + 0.1];
      return { title: { text: "seconds per image" }, type: "log", range, dtick: 1, tickformat: "~g" };
    },
  },
};

function trace(chart, entry, style) {
  const points = chart.points(entry);
  const leads = style !== THE_REST;
  const describe = ({ x, rate, low, high }) =>
    `${inert(entry.name)}<br>${percent(rate)} (${percent(low)} to ${percent(high)})<br>${chart.place(x)}`;
  return {
    x: points.map((point) => point.x),
    y: points.map((point) => point.rate),
    hovertext: points.map(describe),
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color: style.colour, dash: style.dash, width: leads ? 2.5 : 1 },
    marker: { color: style.colour, symbol: style.symbol, size: (leads ? 0.75 : 0.4) * REM },
    error_y: {
      visible: leads, color: style.colour, thickness: 1, width: 3,
      array: points.map((point) => point.high - point.rate),
      arrayminus: points.map((point) => point.rate - point.low),
    },
  };
}

function legendItem(style, name) {
  const sign = element("b", {}, style.sign);
  sign.style.color = style.colour;
  return element("li", {}, sign, element("bdi", {}, name));
}

for (const figure of document.querySelectorAll("[data-chart]")) {
  const chart = CHARTS[figure.dataset.chart];
  const entries = DATA.entries[figure.dataset.track];
  const traces = entries.map((entry, place) => trace(chart, entry, LEADERS[place] ?? THE_REST));
  const axis = { gridcolor: "#e4e9ee", zeroline: false, fixedrange: true, automargin: true };
  const layout = {
    ...PLOT_LAYOUT,
    margin: { l: 0, r: REM, t: 0.5 * REM, b: 0 },
    xaxis: { ...axis, ...chart.axis(entries) },
    yaxis: { ...axis, title: { text: POISONING ? "score" : "rate" }, range: [-0.04, 1.04], tickformat: ".0%" },
  };
  // The leaders are drawn last, on top.
  Plotly.newPlot(figure.querySelector(".plot"), traces.reverse(), layout, { ...PLOT_CONFIG, responsive: true });
  const named = entries.slice(0, LEADERS.length).map(({ name }, place) => legendItem(LEADERS[place], name));
  const others = entries.length - named.length;
  figure.querySelector(".legend").append(...named, ...(others ? [legendItem(THE_REST, `${others} more`)] : []));
}
