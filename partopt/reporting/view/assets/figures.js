// The figures of a layer, a partition, a message or a server, for tooltips and the side panel.

const LISTED = 200;

function figureTable(rows) {
  const lines = rows
    .filter(Boolean)
    .map(([name, value]) => element("tr", {}, element("th", {}, name), element("td", {}, value)));
  return element("table", {}, ...lines);
}

const titled = (title, rows) => [element("h2", {}, title), figureTable(rows)];
const link = (text, onclick) => element("button", { className: "link", onclick }, text);

function layerFigures(graph, plan, layer, ...extra) {
  const partition = plan?.home[layer];
  return titled(graph.name[layer], [
    graph.type[layer] && ["type", graph.type[layer]],
    ["work", ms(graph.workMs[layer])],
    ["weights", bytes(graph.weightBytes[layer])],
    ["activation", bytes(graph.activationBytes[layer])],
    ["output", bytes(graph.outputBytes[layer])],
    plan && ["partition", `P${partition} on server ${plan.runs.server[partition]}`],
    plan && ["time in the plan", ms(plan.layerMs[layer])],
    ...extra,
  ]);
}

function partitionFigures(plan, partition) {
  const { startMs, endMs, switchMs, previous, memoryMb, penalty, streamed } = plan.runs;
  const lane = laneOf(plan, partition);
  return titled(`Partition ${partition} on ${lane.label}`, [
    ["layers", WHOLE.format(plan.members[partition].length)],
    ["start", ms(startMs[partition])],
    ["duration", ms(endMs[partition] - startMs[partition])],
    switchMs[partition] && [
      previous[partition] === null ? "cold load" : "switch before",
      ms(switchMs[partition]),
    ],
    ["weights", streamed[partition] ? "streamed" : "resident"],
    ["memory", `${number(memoryMb[partition])} of ${mb(lane.epcMb)}`],
    ["paging penalty", penalty[partition] > 1 ? `×${number(penalty[partition])}` : "none"],
    ["critical path", plan.critical.has(partition) ? "yes" : "no"],
  ]);
}

function transferFigures(plan, { sender, receiver, sizeBytes, arrivalMs, critical }) {
  return titled(`Message from P${sender} to P${receiver}`, [
    ["size", bytes(sizeBytes)],
    ["takes", ms(arrivalMs - plan.runs.endMs[sender])],
    ["arrives", ms(arrivalMs)],
    ["critical path", critical ? "yes" : "no"],
  ]);
}

function laneFigures(lane) {
  const against = (memoryMb, verb) => mb(memoryMb) + (memoryMb > lane.epcMb ? `, ${verb}` : "");
  return titled(lane.label, [
    ["speed", number(lane.speed)],
    ["partitions", WHOLE.format(lane.partitions.length)],
    ["EPC", mb(lane.epcMb)],
    ["largest partition", against(lane.largestMb, "pages")],
    ["all at once", against(lane.shareMb, "overflows")],
  ]);
}

/** Return a heading and a row for each of the first items, or nothing if there are none. */
function listing(heading, items, rowOf) {
  if (!items.length) return [];
  const more = items.length > LISTED && [`and ${WHOLE.format(items.length - LISTED)} more`, ""];
  return [element("h3", {}, heading), figureTable([...items.slice(0, LISTED).map(rowOf), more])];
}

/** Return the side panel for what is selected. `page` follows its links. */
function details(page) {
  const { model, graph, plan, selection } = page;
  const layerLink = (layer) => link(graph.name[layer], () => page.selectLayer(layer, true));
  const partitionLink = (partition) =>
    link(`P${partition}`, () => page.selectPartition(partition, true));
  const timeOf = (layer) => (plan ? plan.layerMs : graph.workMs)[layer];
  const timed = (layer) => [layerLink(layer), ms(timeOf(layer))];
  const { layer, partition, layers, title } = selection;

  if (layer !== undefined) {
    const edge = (from, to) => bytes(graph.sourceBytes[to][graph.sources[to].indexOf(from)]);
    return [
      ...layerFigures(
        graph,
        plan,
        layer,
        plan && ["select its partition", partitionLink(partition)],
      ),
      ...listing("Reads", graph.sources[layer], (source) => [
        layerLink(source),
        edge(source, layer),
      ]),
      ...listing("Read by", graph.readers[layer], (reader) => [
        layerLink(reader),
        edge(layer, reader),
      ]),
      ...listing("Row of the profile", model.columns, ([header, cells]) => [
        header,
        cells[graph.row[layer]],
      ]),
    ];
  }
  if (partition !== undefined) {
    const messages = (heading, here, there) =>
      listing(
        heading,
        plan.transfers.filter((transfer) => transfer[here] === partition),
        (t) => [
          partitionLink(t[there]),
          `${bytes(t.sizeBytes)}, ${ms(t.arrivalMs - plan.runs.endMs[t.sender])}`,
        ],
      );
    return [
      ...partitionFigures(plan, partition),
      ...messages("Messages from", "receiver", "sender"),
      ...messages("Messages to", "sender", "receiver"),
      ...listing("Layers", layers, timed),
    ];
  }
  if (layers)
    return [element("h2", {}, title), ...listing(counted(layers.length, "layer"), layers, timed)];

  const total = (values) => values.reduce((sum, value) => sum + value, 0);
  const slowest = range(0, graph.name.length)
    .sort((a, b) => timeOf(b) - timeOf(a))
    .slice(0, 10);
  const summary = plan
    ? titled(`The plan of ${plan.method}`, [
        ["partitions", WHOLE.format(plan.members.length)],
        ["servers used", WHOLE.format(plan.lanes.size)],
        ["split layers", WHOLE.format(plan.splits)],
        ["network messages", WHOLE.format(plan.transfers.length)],
      ])
    : titled("The network", [
        ["work", ms(total(graph.workMs))],
        ["weights", bytes(total(graph.weightBytes))],
        ["edges", WHOLE.format(total(graph.sources.map((sources) => sources.length)))],
      ]);
  const hint =
    "Scroll to zoom, drag to pan or to move a layer. Click to select, double-click to go there.";
  return [
    ...summary,
    ...listing("Slowest layers", slowest, timed),
    element("p", { className: "hint" }, hint),
  ];
}
