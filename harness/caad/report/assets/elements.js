// What the other scripts share. Names reach the page as text nodes, and Plotly through `inert`.

const DATA = JSON.parse(document.getElementById("data").textContent);
const POISONING = DATA.axis === "budget";
const INK = "#15202b";
const REM = parseFloat(getComputedStyle(document.documentElement).fontSize);
const PLOT_CONFIG = { displayModeBar: false, showTips: false, scrollZoom: false };
const PLOT_LAYOUT = {
  font: { family: "system-ui, sans-serif", size: 0.9 * REM, color: INK },
  hoverlabel: { bgcolor: "#fff", bordercolor: INK, font: { size: 0.9 * REM, color: INK } },
  hovermode: "closest",
  dragmode: false,
  showlegend: false,
};

// Rounded as Python rounds the tables' figures.
const PERCENT = new Intl.NumberFormat("en", {
  minimumFractionDigits: 1, maximumFractionDigits: 1, roundingMode: "halfEven",
});

function percent(rate) {
  return `${PERCENT.format(100 * rate)}%`;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Plotly reads a few HTML tags in any text that it draws.
function inert(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
