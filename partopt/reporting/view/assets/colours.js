// The ways to colour layers. Each gives a colour to every layer, and a legend.

// Okabe and Ito's colours first, then Tol's; neighbours differ in lightness as well as hue.
const PALETTE = [
  "#0072b2",
  "#e69f00",
  "#007a5a",
  "#8fcdf0",
  "#b84a00",
  "#f0e442",
  "#882255",
  "#7fcfbf",
  "#332288",
  "#e3a3c6",
  "#6b6b22",
  "#bbbbbb",
];
const VIRIDIS = ["#fde725", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154"];
const BLANK = "#e3e7ec";
const LEGEND_KEYS = 40;

const cycled = (index) => PALETTE[index % PALETTE.length];
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

function inkOn(colour) {
  const [red, green, blue] = channels(colour);
  return 0.299 * red + 0.587 * green + 0.114 * blue > 140 ? INK : "#ffffff";
}

function mixed(from, to, fraction) {
  const ends = channels(to);
  const values = channels(from).map((value, index) =>
    Math.round(value + (ends[index] - value) * fraction),
  );
  return `#${values.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

const pale = (colour) => mixed(colour, "#f6f7f9", 0.82);

function ramp(fraction) {
  const place = fraction * (VIRIDIS.length - 1);
  const step = Math.min(Math.floor(place), VIRIDIS.length - 2);
  return mixed(VIRIDIS[step], VIRIDIS[step + 1], place - step);
}

/** Colour by label. Each key of the legend knows its layers, so that a click can mark them. */
function byCategory(labels, colourOf = (_, order) => cycled(order)) {
  const keys = new Map();
  labels.forEach((label, layer) => {
    if (!keys.has(label)) {
      const colour = label === "" ? BLANK : colourOf(layer, keys.size);
      keys.set(label, { label: label || "(blank)", colour, layers: [] });
    }
    keys.get(label).layers.push(layer);
  });
  return {
    colours: labels.map((label) => keys.get(label).colour),
    labels,
    keys: [...keys.values()],
  };
}

/** Colour by amount, on a logarithmic scale where the values span more than a factor of 100. */
function byAmount(values, format) {
  const known = values.filter(Number.isFinite).sort((a, b) => a - b);
  const [least, most, smallest] = [known[0], known.at(-1), known.find((value) => value > 0)];
  const logarithmic = least >= 0 && most > 100 * smallest;
  const scaled = logarithmic ? (value) => Math.log1p(value / smallest) : (value) => value;
  const width = scaled(most) - scaled(least) || 1;
  const colourOf = (value) => ramp((scaled(value) - scaled(least)) / width);
  return {
    colours: values.map((value) => (Number.isFinite(value) ? colourOf(value) : BLANK)),
    scale: { least: format(least), most: format(most), logarithmic },
  };
}

function byColumn(header, cells) {
  const values = cells.map((cell) => (cell === "" ? NaN : Number(cell.replace(",", "."))));
  const numeric =
    values.some(Number.isFinite) && values.every((v, i) => Number.isFinite(v) || !cells[i]);
  const identifies = /(^|[ _])(id|server|group)$/i.test(header);
  return {
    ...(numeric && !identifies ? byAmount(values, number) : byCategory(cells)),
    labels: cells,
  };
}

/** Return the colourings on offer, by heading and name. Each is worked out only when chosen. */
function colourings(model, graph, plan) {
  const each = (figure) => plan.home.map(figure);
  const serverOf = (layer) => plan.runs.server[plan.home[layer]];
  const either = (test, yes, no, colour) =>
    byCategory(
      each((p) => (test(p) ? yes : no)),
      (layer) => (test(plan.home[layer]) ? colour : "#8fcdf0"),
    );
  return {
    Plan: plan
      ? [
          [
            "partition",
            () =>
              byCategory(
                each((p) => `P${p}`),
                (layer) => cycled(plan.home[layer]),
              ),
          ],
          [
            "server",
            () =>
              byCategory(
                each((p) => laneOf(plan, p).label),
                (layer) => cycled(serverOf(layer)),
              ),
          ],
          [
            "critical path",
            () => either((p) => plan.critical.has(p), "on the critical path", "off it", "#b84a00"),
          ],
          [
            "weight mode",
            () => either((p) => plan.runs.streamed[p], "streamed", "resident", "#007a5a"),
          ],
          [
            "paging penalty",
            () =>
              byAmount(
                each((p) => plan.runs.penalty[p]),
                (value) => `×${number(value)}`,
              ),
          ],
          ["time in the plan", () => byAmount(plan.layerMs, ms)],
        ]
      : [],
    Layer: [
      ["type", () => byCategory(graph.type)],
      ["work", () => byAmount(graph.workMs, ms)],
      ["weights", () => byAmount(graph.weightBytes, bytes)],
      ["activation", () => byAmount(graph.activationBytes, bytes)],
      ["output", () => byAmount(graph.outputBytes, bytes)],
    ],
    Profile: model.columns.map(([header, cells]) => [
      header,
      () => byColumn(header, cellsOf(graph, cells)),
    ]),
  };
}

function defaultColouring(graph, plan) {
  if (plan)
    return plan.members.length > 4 * PALETTE.length && plan.lanes.size > 1
      ? "Plan/server"
      : "Plan/partition";
  return graph.type.some(Boolean) ? "Layer/type" : "Layer/work";
}

const swatch = (background) => element("span", { className: "swatch", style: { background } });

function legend({ keys, scale }, onKey) {
  if (scale) {
    const background = `linear-gradient(to right, ${VIRIDIS})`;
    const bar = element("span", { className: "ramp", style: { background } });
    return [
      span("key", scale.least, bar, scale.most),
      span("hint", scale.logarithmic ? "logarithmic" : ""),
    ];
  }
  const order = new Intl.Collator("en", { numeric: true });
  const shown = keys.slice(0, LEGEND_KEYS).sort((a, b) => order.compare(a.label, b.label));
  const buttons = shown.map((key) =>
    element(
      "button",
      { className: "key", onclick: () => onKey(key) },
      swatch(key.colour),
      key.label.slice(0, 40),
    ),
  );
  const more = keys.length - shown.length;
  return more
    ? [...buttons, span("hint", `and ${WHOLE.format(more)} more; colours repeat`)]
    : buttons;
}
