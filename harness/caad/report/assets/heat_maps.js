// A heat map for each kind of attack. The names are HTML beside the plot, so that they stay in view
// while a large map scrolls.

// From light to dark throughout, so that it reads the same with any colour vision.
const SHADES = ["#f7fbff", "#c6dbef", "#6baed6", "#2171b5", "#08306b"];
const DARK = 0.62;
const SMALLEST_CELL = 14;

function heatMap(part) {
  const map = DATA.maps[part.dataset.track];
  const find = (selector) => part.querySelector(selector);
  const [plot, grid] = [find(".plot"), find(".grid")];
  const [attack, defense, level, goal] = part.querySelectorAll("select");
  const options = (names) => names.map((name) => element("option", {}, name));
  const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, element("wbr", {})]);
  const labels = (names) => names.map((name) => element("li", { title: name }, ...breakable(name)));
  attack.append(...options(map.attacks));
  defense.append(...options(map.defenses));
  level.append(...options(["all", ...DATA.levels]));
  goal.append(...options(DATA.goals.map((each, g) => `${g + 1}: ${className(each.supplanter)}`)));
  find(".attacks").append(...labels(map.attacks));
  find(".defenses").append(...labels(map.defenses));
  find(".scale span").style.background = `linear-gradient(to right, ${SHADES})`;
  part.classList.toggle("wide", map.defenses.length > 14);

  const chosenLevels = (all) => (level.selectedIndex ? [all[level.selectedIndex - 1]] : all);
  const score = (a, d) => chosenLevels(map.scores[a][d]).reduce((sum, each) => sum + each);
  const answers = () => chosenLevels(DATA.levels).length * map.outOf;
  const rate = (a, d) => score(a, d) / answers();
  const cells = (value) => map.attacks.map((_, a) => map.defenses.map((_, d) => value(a, d)));
  const where = (test) => cells((a, d) => [a, d]).flat().filter(([a, d]) => test(a, d));
  const ink = ([a, d]) => (rate(a, d) > DARK ? "#fff" : INK);
  const whiteBox = (a, d) => !POISONING && map.whiteBox[a][d];

  function outline() {
    const [a, d] = [attack.selectedIndex, defense.selectedIndex];
    const line = { color: "#e69f00", width: 4 };
    return [{ type: "rect", x0: d - 0.5, x1: d + 0.5, y0: a - 0.5, y1: a + 0.5, line }];
  }

  function draw() {
    const rowHeight = map.attacks.length > 24 ? Math.max(SMALLEST_CELL, Math.round(REM)) : Math.round(2.6 * REM);
    grid.style.setProperty("--height", `${rowHeight}px`);
    const room = find(".scroller").offsetWidth - find(".attacks").offsetWidth - 16;
    const cellWidth = Math.floor(Math.max(SMALLEST_CELL, Math.min(11 * REM, room / map.defenses.length)));
    grid.style.setProperty("--width", `${cellWidth}px`);
    grid.classList.toggle("roomy", cellWidth >= 5.5 * REM);
    const numbered = cellWidth >= 2.8 * REM && rowHeight >= 2 * REM;

    const overlay = (places, across, down) => ({
      x: places.map(([, d]) => d + across), y: places.map(([a]) => a + down), hoverinfo: "skip",
    });
    const marks = (places, symbol, side) => ({
      ...overlay(places, side * (0.5 - (numbered ? 8 : 4) / cellWidth), (numbered ? 8 : 4) / rowHeight - 0.5),
      mode: "markers",
      marker: { symbol, size: numbered ? 8 : 5, color: places.map(ink), line: { width: 0 } },
    });
    const numbers = where(() => numbered);
    const traces = [
      {
        type: "heatmap", z: cells(rate), zmin: 0, zmax: 1, xgap: 1, ygap: 1, showscale: false,
        colorscale: SHADES.map((shade, i) => [i / (SHADES.length - 1), shade]),
        hoverinfo: "text",
        hovertext: cells((a, d) =>
          `${inert(map.attacks[a])}<br>against ${inert(map.defenses[d])}<br>${percent(rate(a, d))}`),
      },
      {
        ...overlay(numbers, 0, 0), mode: "text", textfont: { color: numbers.map(ink) },
        text: numbers.map(([a, d]) => percent(rate(a, d))),
      },
      marks(where(whiteBox), "diamond", 1),
      marks(where((a, d) => !map.counted[a][d]), "x", -1),
    ];
    const axis = { visible: false, fixedrange: true };
    return Plotly.react(plot, traces, {
      ...PLOT_LAYOUT,
      width: cellWidth * map.defenses.length,
      height: rowHeight * map.attacks.length,
      minreducedwidth: 2,
      minreducedheight: 2,
      margin: { l: 0, r: 0, t: 0, b: 0 },
      xaxis: { ...axis, range: [-0.5, map.defenses.length - 0.5] },
      yaxis: { ...axis, range: [map.attacks.length - 0.5, -0.5] },
      shapes: outline(),
    }, PLOT_CONFIG);
  }

  function describe() {
    const [a, d] = [attack.selectedIndex, defense.selectedIndex];
    for (const [list, chosen] of [[".attacks", a], [".defenses", d]]) {
      [...find(list).children].forEach((label, place) => label.classList.toggle("chosen", place === chosen));
    }
    const say = (text) => find(".verdict").replaceChildren(element("b", {}, percent(rate(a, d))), text);
    const uncounted = map.counted[a][d] ? "" : ", does not score the attack";
    const last = chosenLevels([...DATA.levels.keys()]).at(-1);
    if (POISONING) {
      say(` ${map.specific ? "CFT less the others' loss" : "CTT"}, over all goals${uncounted}`);
      if (DATA.goals.length) find(".examples").replaceChildren(...confusionOf(map, a, d, last, goal.selectedIndex));
    } else {
      const points = part.dataset.track === "attack" ? "wrong answers" : "target hits";
      say(` ${points}: ${score(a, d)} of ${answers()} (${whiteBox(a, d) ? "white-box" : "transfer"}${uncounted})`);
      find(".examples").replaceChildren(...examplesOf(map, a, d, DATA.levels[last]));
    }
  }

  function choose() {
    describe();
    Plotly.relayout(plot, { shapes: outline() });
  }

  // By place rather than by Plotly's own event, which needs a hover first and so misses taps.
  plot.addEventListener("click", (event) => {
    const box = plot.getBoundingClientRect();
    const index = (share, names) => Math.max(0, Math.min(names.length - 1, Math.floor(share * names.length)));
    attack.selectedIndex = index((event.clientY - box.top) / box.height, map.attacks);
    defense.selectedIndex = index((event.clientX - box.left) / box.width, map.defenses);
    choose();
    (find(".example, .confusion") ?? find(".verdict")).scrollIntoView({ block: "nearest" });
  });
  for (const list of [attack, defense]) {
    list.addEventListener("change", () => {
      choose();
      find(".scroller").scrollTo(
        ((defense.selectedIndex - 3) / map.defenses.length) * plot.offsetWidth,
        ((attack.selectedIndex - 3) / map.attacks.length) * plot.offsetHeight);
    });
  }
  level.addEventListener("change", () => { describe(); draw(); });
  goal.addEventListener("change", describe);

  // A phone's height changes as it scrolls, which needs no new drawing.
  let width = innerWidth;
  addEventListener("resize", () => { if (width !== innerWidth) draw(); width = innerWidth; });
  describe();
  draw();
}

document.querySelectorAll(".pairs").forEach(heatMap);
