// The examples of one pair: the clean image, the adversarial one and their difference.

function className(label) {
  if (label < 0) return "no answer";
  return label in DATA.classes ? `${DATA.classes[label]} (${label})` : `class ${label}`;
}

function picture(place, title, caption) {
  const image = element("img", { src: DATA.pictures[place], alt: title });
  return element("figure", {}, image, element("figcaption", {}, element("b", {}, title), element("br", {}), caption));
}

function exampleOf(example, defense) {
  const said = (label) => `${label === example.label ? "✓" : "✗"} ${className(label)}`;
  const wasRight = example.clean_answers[defense] === example.label;
  const outcome = example.target === null
    ? (example.won[defense] ? (wasRight ? "Fooled" : "Wrong either way") : "Held")
    : (example.won[defense] ? "Target hit" : "Target missed");
  const target = example.target === null ? "" : `, target ${className(example.target)}`;
  const [clean, adversarial, difference] = example.pictures;
  return element(
    "div", { className: "example" },
    element("p", {}, element("b", {}, outcome), `: true class ${className(example.label)}${target}. `,
      element("small", {}, element("bdi", {}, example.id), `, epsilon ${example.epsilon}`)),
    picture(clean, "Clean", said(example.clean_answers[defense])),
    picture(adversarial, "Adversarial", said(example.answers[defense])),
    picture(difference, `Difference ×${example.gain}`, `L-inf ${example.linf}, RMS ${example.rms}`),
  );
}

// Those on which the attack did its work come first.
function examplesOf(map, attack, defense, epsilon) {
  const telling = (example) => (example.clean_answers[defense] === example.label) * (1 + example.won[defense]);
  return map.examples
    .filter((example) => example.attack === attack && example.epsilon === epsilon)
    .sort((a, b) => telling(b) - telling(a))
    .map((example) => exampleOf(example, defense));
}
