// The edges of the hierarchical layout. The library joins centres, which would run them through
// the wide boxes, so these are drawn from side to side and arch around the layers between.

const BOX_HEIGHT = 22;
const EDGE = "#8b96a5";
const ARCHES = [0, 36, -36, 64, -64, 100, -100];
const LONGEST_ROUTED = 12;

class Edges {
  constructor(graph, layers) {
    this.graph = graph;
    const rows = new Map();
    for (const layer of layers) {
      const columns = entry(rows, graph.layoutRow[layer], () => new Map());
      entry(columns, graph.x[layer], () => []).push(graph.y[layer]);
    }
    this.list = layers.flatMap((to) =>
      graph.sources[to]
        .filter((from) => from >= layers[0])
        .map((from) => {
          const level = graph.layoutRow[from] === graph.layoutRow[to];
          return {
            from,
            to,
            level,
            arch: level ? this.arch(from, to, rows.get(graph.layoutRow[to])) : 0,
          };
        }),
    );
  }

  ends() {
    return this.list.map(({ from, to }) => ({ id: `${from}>${to}`, from, to }));
  }

  /** Return the least arch that passes behind the fewest boxes. `columns` maps x to boxes' y. */
  arch(from, to, columns) {
    const { x, y, boxPx } = this.graph;
    const [left, right] = x[from] < x[to] ? [from, to] : [to, from];
    const between = [...columns].filter(([at]) => at > x[left] && at < x[right]);
    if (!between.length) return 0;
    if (between.length > LONGEST_ROUTED) return 64;
    const heightAt = (at, arch) => {
      const along = (at - x[left] - boxPx / 2) / (x[right] - x[left] - boxPx);
      const t = 0.5 - Math.sin(Math.asin(1 - 2 * along) / 3); // The curve's parameter there.
      return y[left] + along * (y[right] - y[left]) - 3 * arch * t * (1 - t);
    };
    const hits = ARCHES.map((arch) =>
      between.reduce((count, [at, boxes]) => {
        const heights = [-0.5, 0, 0.5].map((side) => heightAt(at + side * boxPx, arch));
        const [top, bottom] = [
          Math.min(...heights) - BOX_HEIGHT / 2,
          Math.max(...heights) + BOX_HEIGHT / 2,
        ];
        return count + boxes.filter((box) => box > top && box < bottom).length;
      }, 0),
    );
    return ARCHES[hits.indexOf(Math.min(...hits))];
  }

  /** Draw every edge between the layers' present positions, and the selected layer's in bold. */
  draw(context, positions, scale, selected) {
    const own = this.list.filter(({ from, to }) => from === selected || to === selected);
    const distant = scale < 0.2;
    context.save();
    for (const [edges, colour, px] of [
      [this.list, EDGE, distant ? 0.5 : 0.8],
      [own, INK, 1.6],
    ]) {
      Object.assign(context, {
        strokeStyle: colour,
        fillStyle: colour,
        lineWidth: px / Math.min(1, scale),
      });
      for (const edge of edges)
        this.drawOne(context, edge, positions[edge.from], positions[edge.to], !distant);
    }
    context.restore();
  }

  /** Return the direction in which an edge leaves its source, and that in which it arrives. */
  headings(edge, from, to) {
    const across = Math.sign(to.x - from.x);
    const beside = Math.abs(to.x - from.x) > this.graph.boxPx;
    if (edge.level && beside)
      return [
        [across, 0],
        [across, 0],
      ];
    // Where the rows turn, a straight drop would pass behind the column's other layers.
    const outwards = this.graph.layoutRow[edge.from] % 2 ? -1 : 1;
    if (!edge.level && !beside)
      return [
        [outwards, 0],
        [-outwards, 0],
      ];
    const down = [0, Math.sign(to.y - from.y)];
    return [down, down];
  }

  drawOne(context, edge, from, to, pointed) {
    const width = this.graph.boxPx;
    const [[ox, oy], [ux, uy]] = this.headings(edge, from, to);
    const [x0, y0] = [from.x + (ox * width) / 2, from.y + (oy * BOX_HEIGHT) / 2];
    const [tipX, tipY] = [to.x - (ux * width) / 2, to.y - (uy * BOX_HEIGHT) / 2];
    const [x1, y1] = [tipX - 7 * ux, tipY - 7 * uy];
    const pull = ux ? 19 : Math.abs(y1 - y0) / 2;
    const { arch } = edge;
    context.beginPath();
    context.moveTo(x0, y0);
    context.bezierCurveTo(
      x0 + ox * pull,
      y0 + oy * pull - arch,
      x1 - ux * pull,
      y1 - uy * pull - arch,
      x1,
      y1,
    );
    context.stroke();
    if (!pointed) return;
    context.beginPath();
    context.moveTo(tipX, tipY);
    context.lineTo(x1 - ux + 4 * uy, y1 - uy + 4 * ux);
    context.lineTo(x1 - ux - 4 * uy, y1 - uy - 4 * ux);
    context.fill();
  }
}
