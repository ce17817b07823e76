// The list of methods, and what stands beside each lane of the timeline.

const PART_COLOURS = {
  compute: "#0072b2",
  paging: "#d55e00",
  streaming: "#7fcfbf",
  switches: "#882255",
  network: "#f0b429",
  "start-up": "#555555",
};

function methodList({ plans, boundMs }, current, onPlan) {
  // A far slower plan would squeeze the others, so its bar is off the scale, and fades out.
  const latencies = plans.map((plan) => plan.latencyMs);
  const longestMs =
    Math.max(...latencies.filter((timeMs) => timeMs <= 3 * Math.min(...latencies))) || 1;
  const causes = (plan) =>
    Object.entries(plan.parts).filter(([, timeMs]) => timeMs > 1e-4 * plan.latencyMs);
  const buttons = plans.map((plan) => {
    const bars = causes(plan).map(([name, timeMs]) =>
      element("span", {
        title: `${name}: ${ms(timeMs)}`,
        style: {
          width: `${(100 * timeMs) / Math.max(longestMs, plan.latencyMs)}%`,
          background: PART_COLOURS[name],
        },
      }),
    );
    return element(
      "button",
      { className: "method", ariaPressed: String(plan === current), onclick: () => onPlan(plan) },
      element(
        "b",
        { title: `${plan.method} ${plan.standing}` },
        plan.method,
        " ",
        span("hint", plan.standing),
      ),
      span("", ms(plan.latencyMs)),
      span(plan.latencyMs > longestMs ? "parts cut" : "parts", ...bars),
    );
  });
  const used = new Set(plans.flatMap((plan) => causes(plan).map(([name]) => name)));
  const share = (name) => {
    const percent = Math.round((100 * current.parts[name]) / current.latencyMs);
    return percent ? `${name} ${percent}%` : name;
  };
  const keys = Object.keys(PART_COLOURS)
    .filter((name) => used.has(name))
    .map((name) => span("key", swatch(PART_COLOURS[name]), share(name)));
  const dashes = element("span", {
    style: { height: "12px", borderLeft: "2px dashed var(--alarm)" },
  });
  if (boundMs !== null) keys.push(span("key", dashes, `lower bound ${ms(boundMs)}`));
  return [
    element("h2", {}, "Latency, by cause on the critical path"),
    ...buttons,
    element("div", { className: "keys" }, ...keys),
  ];
}

function laneCell({ lane, height }, ...children) {
  return element(
    "div",
    {
      className: lane ? "lane" : "lane heading",
      style: { height: `${height}px` },
      onpointermove: (event) => showTip(lane && laneFigures(lane), event),
      onpointerleave: () => showTip(),
    },
    ...children,
  );
}

const serverLabel = (row) => laneCell(row, span("", row.lane ? row.lane.label : row.plan.method));

/** The gauge runs to twice the EPC, which is the mark in its middle. */
function memoryGauge(row) {
  if (!row.lane) return laneCell(row, ms(row.plan.latencyMs));
  const { epcMb, largestMb, shareMb } = row.lane;
  const bar = (name, memoryMb) =>
    element("span", {
      className: memoryMb > epcMb ? `${name} over` : name,
      style: { width: `${Math.min(100, (50 * memoryMb) / epcMb)}%` },
    });
  const all = shareMb > largestMb ? `; all ${number(shareMb)}` : "";
  return laneCell(
    row,
    span("gauge", bar("share", shareMb), bar("largest", largestMb), span("epc")),
    span("", `${number(largestMb)} of ${mb(epcMb)}`, span("hint", all)),
  );
}
