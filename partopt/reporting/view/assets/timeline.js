// The timeline: a lane for each server, on a canvas so that any number of partitions stays quick.

const EDGE_PX = 8;
const HEADING_PX = 20;
const TALLEST_CANVAS_PX = 16000;
const MESSAGE = "#6f7c8d";

/** Return a repeating tile, as a canvas. */
function tile(background, draw) {
  const canvas = element("canvas", { width: 6, height: 6 });
  const context = canvas.getContext("2d");
  context.fillStyle = background;
  context.fillRect(0, 0, 6, 6);
  draw(context);
  return canvas;
}

function line(context, ...points) {
  context.beginPath();
  for (let index = 0; index < points.length; index += 2)
    context.lineTo(points[index], points[index + 1]);
  context.stroke();
}

const TILES = {
  switch: tile("#e3e7ec", (c) => ((c.strokeStyle = "#7c8796"), line(c, 0, 6, 6, 0))),
  "start-up": tile("#e3e7ec", (c) => ((c.strokeStyle = "#7c8796"), line(c, 0, 2.5, 6, 2.5))),
  streamed: tile("transparent", (c) => ((c.fillStyle = "#ffffffcc"), c.fillRect(2, 2, 2, 2))),
  paging: tile(
    "transparent",
    (c) => ((c.strokeStyle = "#00000088"), line(c, 0, 0, 6, 6), line(c, 0, 6, 6, 0)),
  ),
};

function timelineKeys() {
  const key = (name, background, style) =>
    span(
      "key",
      element("span", { className: "swatch", style: { background, width: "18px", ...style } }),
      name,
    );
  return [
    ...Object.entries(TILES).map(([name, canvas]) =>
      key(name, `url(${canvas.toDataURL()}) #56a3d0`),
    ),
    key("message", MESSAGE, { height: "1px" }),
    key("critical path", INK, { height: "3px" }),
  ];
}

class TimelineView {
  constructor(canvas, page) {
    Object.assign(this, { canvas, page, plans: [], rows: [] });
    new ResizeObserver(() => this.redraw()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      this.pressedX = event.clientX;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons) this.look(this.fromMs - event.movementX / this.pxPerMs, this.spanMs);
      showTip(!event.buttons && this.figuresAt(event), event);
    });
    canvas.addEventListener("pointerleave", () => showTip());
    canvas.addEventListener("click", (event) => {
      if (Math.abs(event.clientX - this.pressedX) > 3) return;
      const { plan, partition } = this.partitionAt(event) ?? {};
      if (plan && plan !== page.plan) page.showPlan(plan);
      page.selectPartition(partition);
    });
    canvas.addEventListener("dblclick", () => page.selectPartition(page.selection.partition, true));
  }

  /** Show plans on one time axis; several get a heading each. */
  show(plans) {
    if (plans.length === this.plans.length && plans.every((plan, i) => plan === this.plans[i]))
      return;
    const count = plans.reduce((sum, plan) => sum + plan.lanes.size, 0);
    this.lanePx = Math.min(clamp(Math.floor(150 / count), 18, 38), TALLEST_CANVAS_PX / count);
    this.plans = plans;
    this.rows = [];
    this.heightPx = 0;
    const add = (plan, lane, height) => {
      this.rows.push({ plan, lane, top: this.heightPx, height });
      this.heightPx += height;
    };
    for (const plan of plans) {
      if (plans.length > 1) add(plan, null, HEADING_PX);
      for (const lane of plan.lanes.values()) add(plan, lane, this.lanePx);
    }
    this.totalMs = Math.max(0, ...plans.map((plan) => plan.latencyMs)) || 1;
    this.canvas.style.height = `${this.heightPx}px`;
    byId("servers").replaceChildren(...this.rows.map(serverLabel));
    byId("memory").replaceChildren(...this.rows.map(memoryGauge));
    this.fit();
  }

  get pxPerMs() {
    return (this.canvas.clientWidth - 2 * EDGE_PX) / this.spanMs;
  }

  /** Return a function from a time to its place on the canvas, kept near enough to draw. */
  get placer() {
    const { fromMs, pxPerMs } = this;
    return (timeMs) => clamp(EDGE_PX + (timeMs - fromMs) * pxPerMs, -1e6, 1e6);
  }

  look(fromMs, spanMs) {
    this.spanMs = clamp(spanMs, this.totalMs * 1e-10, this.totalMs);
    this.fromMs = clamp(fromMs, 0, this.totalMs - this.spanMs);
    this.redraw();
  }

  fit() {
    this.look(0, this.totalMs);
  }

  /** Bring a partition into view, zooming in only if it is too thin to see. */
  frame(plan, partition) {
    const [startMs, endMs] = [plan.runs.startMs[partition], plan.runs.endMs[partition]];
    const thin = endMs > startMs && (endMs - startMs) * this.pxPerMs < 6;
    const spanMs = thin ? 40 * (endMs - startMs) : Math.max(this.spanMs, endMs - startMs);
    this.look((startMs + endMs - spanMs) / 2, spanMs);
    const row = this.rows.find((row) => row.lane === laneOf(plan, partition));
    byId("servers").children[this.rows.indexOf(row)].scrollIntoView({ block: "nearest" });
  }

  wheel(event) {
    event.preventDefault();
    const atMs = this.fromMs + (event.offsetX - EDGE_PX) / this.pxPerMs;
    const factor = Math.exp(clamp(event.deltaY, -120, 120) / 250);
    const fromMs = atMs - (atMs - this.fromMs) * factor + event.deltaX / this.pxPerMs;
    this.look(fromMs, this.spanMs * factor);
    showTip();
  }

  /** Return the partition under the pointer, or the one whose switch is. */
  partitionAt({ offsetX, offsetY }) {
    const { plan, lane } = this.rows.findLast((row) => row.top <= offsetY) ?? {};
    const x = this.placer;
    let [found, least] = [undefined, 3];
    for (const partition of lane?.partitions ?? []) {
      const away = (fromMs, toMs) => Math.max(x(fromMs) - offsetX, offsetX - x(toMs), 0);
      const switchMs = switchStartMs(plan, partition);
      const distance = Math.min(
        away(plan.runs.startMs[partition], plan.runs.endMs[partition]),
        plan.runs.switchMs[partition]
          ? 2 + away(switchMs, switchMs + plan.runs.switchMs[partition])
          : least,
      );
      if (distance < least) [found, least] = [{ plan, partition }, distance];
    }
    return found;
  }

  figuresAt(event) {
    const found = this.partitionAt(event);
    if (found) return partitionFigures(found.plan, found.partition);
    const { offsetX: x, offsetY: y } = event;
    const hit = this.wires?.findLast(({ x0, y0, x1, y1 }) => {
      const along = clamp(
        ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / ((x1 - x0) ** 2 + (y1 - y0) ** 2),
        0,
        1,
      );
      return Math.hypot(x0 + along * (x1 - x0) - x, y0 + along * (y1 - y0) - y) < 4;
    });
    return hit && transferFigures(hit.plan, hit.transfer);
  }

  redraw() {
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.plans.length && this.draw());
  }

  draw() {
    const context = sharpContext(this.canvas);
    this.patterns = Object.fromEntries(
      Object.entries(TILES).map(([name, canvas]) => [
        name,
        context.createPattern(canvas, "repeat"),
      ]),
    );
    this.drawAxis(context);
    this.wires = [];
    for (const plan of this.plans) {
      const rows = this.rows.filter((row) => row.plan === plan && row.lane);
      const middles = new Map(rows.map(({ lane, top, height }) => [lane.server, top + height / 2]));
      this.drawTransfers(context, plan, middles, false);
      for (const { lane } of rows) this.drawLane(context, plan, lane, middles.get(lane.server));
      this.drawTransfers(context, plan, middles, true);
    }
    this.drawBound(context);
  }

  drawAxis(lanes) {
    const axis = sharpContext(byId("axis"));
    const [x, width] = [this.placer, this.canvas.clientWidth];
    const rough = 110 / this.pxPerMs;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const digits = clamp(-Math.floor(Math.log10(step)), 0, 20);
    Object.assign(axis, { font: `11px ${FONT}`, fillStyle: MUTED });
    lanes.strokeStyle = "#e9ecf0";
    for (
      let tick = Math.ceil(this.fromMs / step);
      tick * step <= this.fromMs + this.spanMs;
      tick++
    ) {
      const at = Math.round(x(tick * step)) + 0.5;
      const text = `${(tick * step).toLocaleString("en", { maximumFractionDigits: digits })} ms`;
      const half = axis.measureText(text).width / 2;
      axis.fillText(text, clamp(at, half, width - half) - half, 14);
      line(lanes, at, 0, at, this.heightPx);
    }
    for (const { top, lane } of this.rows) {
      lanes.strokeStyle = lane ? "#f2f4f7" : "#c5ccd6";
      line(lanes, 0, top + 0.5, width, top + 0.5);
    }
  }

  drawLane(context, plan, lane, middle) {
    const { runs } = plan;
    const { markedPartitions, selection } = this.page;
    const [x, width, current] = [this.placer, this.canvas.clientWidth, plan === this.page.plan];
    const tall = this.lanePx * 0.58;
    const top = middle - tall / 2;
    const bar = (fill, fromMs, toMs, y = top, height = tall) => {
      const [left, right] = [Math.max(-2, x(fromMs)), Math.min(width + 2, x(toMs))];
      context.fillStyle = fill;
      const length = right - left;
      if (length >= 0)
        context.fillRect(left, y, length > 5 ? length - 1 : Math.max(length, 0.75), height);
      return [left, length];
    };
    Object.assign(context, { font: `11px ${FONT}`, textAlign: "center", textBaseline: "middle" });
    if (plan.setupMs) bar(this.patterns["start-up"], plan.latencyMs - plan.setupMs, plan.latencyMs);
    for (const partition of lane.partitions.filter((partition) => runs.switchMs[partition])) {
      const fromMs = switchStartMs(plan, partition);
      const pattern = this.patterns[runs.previous[partition] === null ? "start-up" : "switch"];
      bar(pattern, fromMs, fromMs + runs.switchMs[partition]);
    }
    for (const partition of lane.partitions) {
      const [startMs, endMs] = [runs.startMs[partition], runs.endMs[partition]];
      const faded = current && markedPartitions && !markedPartitions.has(partition);
      const colour = cycled(this.page.colourKey === "Plan/partition" ? partition : lane.server);
      context.globalAlpha = faded ? 0.3 : 1;
      const [left, length] = bar(colour, startMs, endMs);
      if (length > 3 && runs.streamed[partition]) bar(this.patterns.streamed, startMs, endMs);
      if (length > 3 && runs.penalty[partition] > 1) bar(this.patterns.paging, startMs, endMs);
      const room =
        length > 20 && tall > 10 ? context.measureText(`P${partition}`).width + 6 : Infinity;
      if (length > room) {
        context.fillStyle = colour;
        context.fillRect(left + (length - room) / 2, middle - 5, room - 1, 11);
        context.fillStyle = inkOn(colour);
        context.fillText(`P${partition}`, left + length / 2, middle + 1);
      }
      context.globalAlpha = 1;
    }
    plan.criticalPath.forEach((partition, step) => {
      if (runs.server[partition] !== lane.server) return;
      const waited = runs.previous[partition] === (plan.criticalPath[step - 1] ?? null);
      const fromMs = waited ? switchStartMs(plan, partition) : runs.startMs[partition];
      bar(INK, fromMs, runs.endMs[partition], top + tall + 1, 2.5);
    });
    if (current && runs.server[selection.partition] === lane.server) {
      const [left, length] = bar(
        "transparent",
        runs.startMs[selection.partition],
        runs.endMs[selection.partition],
      );
      Object.assign(context, { strokeStyle: INK, lineWidth: 1.5 });
      if (length >= 0) context.strokeRect(left - 1.5, top - 2, length + 2, tall + 4);
    }
  }

  /** Draw the messages that stand out (critical, or the selection's own), or else the others. */
  drawTransfers(context, plan, middles, outstanding) {
    const { runs } = plan;
    const [x, width] = [this.placer, this.canvas.clientWidth];
    const chosen = plan === this.page.plan ? this.page.selection.partition : undefined;
    const all = byId("messages").checked;
    const wires = [];
    for (const transfer of plan.transfers) {
      const { sender, receiver, arrivalMs, critical } = transfer;
      const own = sender === chosen || receiver === chosen;
      if ((critical || own) !== outstanding || !(all || own)) continue;
      const [x0, x1] = [x(runs.endMs[sender]), x(arrivalMs)];
      const [y0, y1] = [middles.get(runs.server[sender]), middles.get(runs.server[receiver])];
      if (x1 >= 0 && x0 <= width) wires.push({ plan, transfer, own, x0, y0, x1, y1 });
    }
    // Crowded lines grow faint, so that they never hide the partitions.
    const strength = clamp(Math.min(width, x(plan.latencyMs)) / 14 / wires.length, 0.15, 1);
    const stride = Math.ceil(wires.length / 5000);
    wires.forEach((wire, index) => {
      if (index % stride) return;
      const { transfer, own, x0, y0, x1, y1 } = wire;
      const [angle, head] = [Math.atan2(y1 - y0, x1 - x0), strength === 1 ? 6 : 0];
      const barb = (turn) => [
        x1 - head * Math.cos(angle + turn),
        y1 - head * Math.sin(angle + turn),
      ];
      context.strokeStyle = transfer.critical ? INK : own ? "#c2410c" : MESSAGE;
      context.lineWidth = outstanding && strength === 1 ? 1.6 : 1;
      context.globalAlpha = strength;
      line(context, x0, y0, x1, y1);
      if (head) line(context, ...barb(0.45), x1, y1, ...barb(-0.45));
      this.wires.push(wire);
    });
    context.globalAlpha = 1;
  }

  drawBound(context) {
    const { boundMs } = this.page.model;
    if (boundMs === null) return;
    const at = this.placer(boundMs);
    Object.assign(context, { strokeStyle: "#c2410c", lineWidth: 1.5 });
    context.setLineDash([4, 3]);
    line(context, at, 0, at, this.heightPx);
  }
}

/** Clear a canvas, and return a context that draws in CSS pixels at the screen's density. */
function sharpContext(canvas) {
  const density = Math.min(devicePixelRatio, (2 * TALLEST_CANVAS_PX) / canvas.clientHeight);
  canvas.width = canvas.clientWidth * density;
  canvas.height = canvas.clientHeight * density;
  const context = canvas.getContext("2d");
  context.scale(density, density);
  return context;
}
