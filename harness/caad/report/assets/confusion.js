// One poisoned pair's confusion matrices: the model's answers before the update, and after it.

function confusionTable(title, goal, counts, victims) {
  const rest = goal.classes.length;
  const short = (label) => DATA.classes[label] ?? String(label);
  const role = (label) => (label === goal.supplanter ? "supplanter" : victims.includes(label) ? "victim" : "");
  const names = [...goal.classes.map(short), "others"];
  const filled = (column) => column < rest || counts.some((row) => row[column]);
  const columns = [...counts[0].keys()].filter(filled);
  const heading = (scope, text, label) =>
    element("th", { scope, className: role(label), title: text }, element("span", {}, text));
  const rows = counts.map((row, r) => {
    const total = row.reduce((sum, count) => sum + count);
    const cells = columns.map((c) => {
      const share = row[c] / total;
      const text = row[c] ? String(Math.round(100 * share) || "<1") : "";
      const cell = element("td", { title: `${row[c]} of ${total}`, className: share > DARK ? "dark" : "" }, text);
      cell.style.setProperty("--share", share);
      return cell;
    });
    return total ? element("tr", {}, heading("row", names[r], goal.classes[r]), ...cells) : "";
  });
  const head = columns.map((c) => heading("col", [...names, "wrong"][c], goal.classes[c]));
  const wordy = head.some((cell) => cell.title.length > 3) ? " wordy" : "";
  return element(
    "table", { className: `confusion${wordy}` },
    element("caption", {}, title),
    element("thead", {}, element("tr", {}, element("td", {}), ...head)),
    element("tbody", {}, ...rows),
  );
}

function confusionOf(map, attack, defense, level, number) {
  const goal = DATA.goals[number];
  const victims = map.specific ? goal.victims : [];
  const lost = victims.length ? `, victims (▼) ${victims.map(className).join(", ")}` : "";
  const after = `After the update, at budget ${DATA.levels[level]}`;
  return [
    element("p", {}, `Supplanter (★) ${className(goal.supplanter)}${lost}. `,
      element("small", {}, "Each row is a true class, with the percentage that got each answer.")),
    confusionTable("Before", goal, goal.before, victims),
    confusionTable(after, goal, map.confusion[attack][defense][level][number], victims),
  ];
}
