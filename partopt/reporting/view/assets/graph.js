// The graph of layers, on vis-network. It holds one section of the graph at a time.

const DOT = 22;
const READABLE_SCALE = 0.36;
const SETTLE_MS = 8000;

class GraphView {
  constructor(container, page) {
    this.page = page;
    this.physics = false;
    this.network = new vis.Network(
      container,
      {},
      {
        layout: { improvedLayout: false, randomSeed: 0 },
        nodes: { shape: "custom", ctxRenderer: (node) => this.drawLayer(node) },
        edges: {
          chosen: false,
          smooth: false,
          width: 2,
          color: EDGE,
          arrows: { to: { enabled: true, scaleFactor: 0.45 } },
        },
        interaction: { selectConnectedEdges: false, zoomSpeed: 1.5 },
        physics: {
          enabled: false,
          stabilization: false,
          barnesHut: {
            theta: 0.9,
            gravitationalConstant: -4000,
            centralGravity: 0.05,
            springLength: 70,
            damping: 0.3,
          },
        },
      },
    );
    this.network.on("beforeDrawing", (context) => {
      this.scale = this.network.getScale();
      if (this.loaded && !this.physics)
        this.edges.draw(context, this.network.getPositions(), this.scale, page.selection.layer);
    });
    this.network.on("afterDrawing", (context) => this.loaded && this.drawOverlay(context));
    this.network.on("click", ({ pointer }) => page.selectLayer(this.layerAt(pointer.DOM)));
    this.network.on("doubleClick", ({ pointer }) =>
      this.move(pointer.canvas, Math.max(1, this.network.getScale())),
    );
    this.network.on("dragStart", () => this.takeOver());
    this.network.on("zoom", () => this.takeOver());
    this.network.on("resize", () => this.loaded && this.following && this.fit());
    container.addEventListener("pointerleave", () => showTip());
    container.addEventListener("pointermove", (event) => {
      const layer = event.buttons
        ? undefined
        : this.layerAt({ x: event.offsetX, y: event.offsetY });
      container.style.cursor = layer === undefined ? "" : "pointer";
      showTip(layer !== undefined && page.layerTip(layer), event);
    });
  }

  /** The user has moved the view, so it stays where they put it. */
  takeOver() {
    this.following = false;
    showTip();
  }

  show(graph, section) {
    if (graph === this.graph && section === this.section) return;
    Object.assign(this, { graph, section, labels: new Map() });
    this.layers = range(...graph.sections[section]);
    this.captions = this.groupCaptions();
    this.load();
  }

  setPhysics(physics) {
    this.physics = physics;
    this.load();
  }

  load() {
    const { graph, layers, physics } = this;
    const squeeze = physics ? Math.min(1, 150 / graph.boxPx) : 1;
    const nodes = layers.map((id) => ({ id, x: graph.x[id] * squeeze, y: graph.y[id] }));
    this.edges = new Edges(graph, layers);
    this.loaded = false; // The library draws while it still holds the old layers.
    this.network.setOptions({ physics: { enabled: physics } });
    this.network.setData({ nodes, edges: physics ? this.edges.ends() : [] });
    this.loaded = true;
    this.fit();
    clearInterval(this.settling);
    if (physics) this.settle();
  }

  /** Keep the moving layers in view, and stop them in the end: a large graph never comes to rest. */
  settle() {
    const until = Date.now() + SETTLE_MS;
    this.settling = setInterval(() => {
      if (this.following) this.fit();
      if (Date.now() < until) return;
      clearInterval(this.settling);
      this.network.stopSimulation();
    }, 500);
  }

  get box() {
    return this.physics
      ? { width: DOT, height: DOT }
      : { width: this.graph.boxPx, height: BOX_HEIGHT };
  }

  /** Return the nearest layer under a point, with a few pixels' grace for a distant view. */
  layerAt(point) {
    const { x, y } = this.network.DOMtoCanvas(point);
    const { width, height } = this.box;
    const positions = this.network.getPositions();
    let [nearest, least] = [undefined, 3 / this.network.getScale()];
    for (const layer of this.layers) {
      const at = positions[layer];
      const distance = Math.max(Math.abs(at.x - x) - width / 2, Math.abs(at.y - y) - height / 2);
      if (distance < least) [nearest, least] = [layer, distance];
    }
    return nearest;
  }

  drawLayer({ ctx, id, x, y }) {
    const { width, height } = this.box;
    const drawNode = () => {
      const { colouring, marked } = this.page;
      const colour = colouring.colours[id];
      const faded = marked && !marked.has(id);
      ctx.fillStyle = faded ? pale(colour) : colour;
      if (this.scale < 0.2 && !this.physics) {
        const tall = Math.max(height, 2 / this.scale);
        return ctx.fillRect(x - width / 2, y - tall / 2, width, tall);
      }
      const grown = this.physics
        ? Math.max(1, (this.layers.length < 300 ? 10 : 5) / (DOT * this.scale))
        : 1;
      ctx.beginPath();
      ctx.roundRect(
        x - (grown * width) / 2,
        y - (grown * height) / 2,
        grown * width,
        grown * height,
        this.physics ? grown * DOT : 5,
      );
      ctx.fill();
      if (this.scale < READABLE_SCALE) return;
      // From further off, less of the name is shown, in larger type.
      const size = this.scale < 0.5 ? 19 : this.scale < 0.66 ? 15 : 12;
      ctx.font = `${size}px ${FONT}`;
      ctx.textAlign = "center";
      ctx.textBaseline = "middle";
      ctx.fillStyle = faded ? MUTED : this.physics ? INK : inkOn(colour);
      const key = `${id} ${size}`;
      if (!this.labels.has(key))
        this.labels.set(key, fitted(ctx, this.graph.name[id], this.graph.boxPx - 10));
      ctx.fillText(this.labels.get(key), x, y + (this.physics ? DOT : 1));
    };
    return { drawNode: this.loaded ? drawNode : null, nodeDimensions: { width, height } };
  }

  /** Return the name and a top layer of each group, or else of each numbered block of names. */
  groupCaptions() {
    const { graph, layers } = this;
    const cells = this.page.model.columns.find(([header]) => header.toLowerCase() === "group")?.[1];
    const group = (layer) => cells?.[graph.row[layer]];
    const block = (name = "") => name.match(/^\D*\d+/)?.[0].replace(/.*\//, "");
    for (const nameOf of [
      group,
      (layer) => block(group(layer)),
      (layer) => block(graph.name[layer]),
    ]) {
      const members = new Map();
      for (const layer of layers) {
        const name = nameOf(layer);
        if (name) entry(members, name, () => []).push(layer);
      }
      const topmost = (peers) =>
        peers.reduce((top, layer) => (graph.y[layer] < graph.y[top] - 40 ? layer : top));
      const captions = [...members]
        .filter(([, peers]) => peers.length > 2)
        .map(([name, peers]) => [name, topmost(peers)]);
      if (captions.length && captions.length <= 120) return captions;
    }
    return [];
  }

  drawOverlay(context) {
    const { scale, network } = this;
    const { width, height } = this.box;
    context.save();
    if (scale < READABLE_SCALE) this.drawCaptions(context);
    const { layer } = this.page.selection;
    if (this.holds(layer)) {
      const { x, y } = network.getPosition(layer);
      const margin = 3 / Math.min(1, scale);
      context.strokeStyle = INK;
      context.lineWidth = 2 / Math.min(1, scale);
      context.beginPath();
      context.roundRect(
        x - width / 2 - margin,
        y - height / 2 - margin,
        width + 2 * margin,
        height + 2 * margin,
        7,
      );
      context.stroke();
    }
    context.restore();
  }

  /** From too far to read the layers' names, name their groups, as far as they have room. */
  drawCaptions(context) {
    const { scale } = this;
    const placed = [];
    context.scale(1 / scale, 1 / scale);
    Object.assign(context, {
      font: `600 11px ${FONT}`,
      textAlign: "center",
      textBaseline: "bottom",
    });
    Object.assign(context, {
      fillStyle: INK,
      strokeStyle: "#ffffffdd",
      lineWidth: 4,
      lineJoin: "round",
    });
    for (const [group, layer] of this.captions) {
      const at = this.network.getPosition(layer);
      const text = fitted(context, group, 120);
      const [x, y, half] = [
        at.x * scale,
        (at.y - BOX_HEIGHT / 2) * scale - 2,
        context.measureText(text).width / 2,
      ];
      if (
        placed.some(
          (other) => Math.abs(other.x - x) < other.half + half + 6 && Math.abs(other.y - y) < 14,
        )
      )
        continue;
      placed.push({ x, y, half });
      context.strokeText(text, x, y);
      context.fillText(text, x, y);
    }
  }

  holds(layer) {
    return layer >= this.layers[0] && layer <= this.layers.at(-1);
  }

  /** Bring those of the layers that this section holds into view. */
  frame(layers) {
    const points = Object.values(
      this.network.getPositions(layers.filter((layer) => this.holds(layer))),
    );
    const extent = (axis) => {
      const values = points.map((point) => point[axis]);
      return [Math.min(...values), Math.max(...values)];
    };
    const [[left, right], [top, bottom]] = [extent("x"), extent("y")];
    const { clientWidth, clientHeight } = byId("graph");
    const scale = Math.min(
      1.1,
      (clientWidth - 50) / (right - left + this.graph.boxPx),
      (clientHeight - 40) / (bottom - top + BOX_HEIGHT),
    );
    this.move({ x: (left + right) / 2, y: (top + bottom) / 2 }, Math.max(scale, 0.001));
  }

  fit() {
    this.frame(this.layers);
    this.following = true;
  }

  move(position, scale) {
    this.following = false;
    this.network.moveTo({ position, scale });
  }

  zoom(factor) {
    this.move(this.network.getViewPosition(), this.network.getScale() * factor);
  }

  redraw() {
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => this.network.redraw());
  }
}
