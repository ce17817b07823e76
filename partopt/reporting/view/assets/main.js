// The page's state, which links the graph, the timeline and the side panel.

class Page {
  constructor(models) {
    this.selection = {};
    this.graphView = new GraphView(byId("graph"), this);
    this.timelineView = new TimelineView(byId("timeline"), this);
    byId("marks").append(...timelineKeys());
    const twins = (model) => models.filter(({ name }) => name === model.name).length > 1;
    byId("model").append(
      ...models.map((model, index) =>
        option(twins(model) ? `${model.name} (${index + 1})` : model.name, index),
      ),
    );
    byId("model").hidden = models.length === 1;
    byId("title").hidden = models.length > 1;
    this.listen(models);
    this.showModel(models[0]);
  }

  listen(models) {
    const on = (id, type, act) =>
      byId(id).addEventListener(type, (event) => act(event.target, event));
    on("model", "change", ({ value }) => this.showModel(models[value]));
    on("section", "change", ({ value }) => this.graphView.show(this.graph, Number(value)));
    on("colour", "change", ({ value }) => this.recolour((this.chosenColour = value)));
    on("layout", "change", ({ value }) => this.graphView.setPhysics(value === "physics"));
    on("zoom-in", "click", () => this.graphView.zoom(1.6));
    on("zoom-out", "click", () => this.graphView.zoom(1 / 1.6));
    on("fit", "click", () => this.graphView.fit());
    on("whole", "click", () => this.timelineView.fit());
    on("messages", "change", () => this.timelineView.redraw());
    on("compare", "change", () => this.showTimeline());
    on("search", "input", ({ value }) => this.search(value));
    on("search", "keydown", (_, { key, shiftKey, isComposing }) => {
      if (key === "Enter" && !isComposing) this.nextMatch(shiftKey ? -1 : 1);
    });
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.search((byId("search").value = ""));
      if (event.key === "/" && event.target !== byId("search")) {
        event.preventDefault();
        byId("search").focus();
      }
    });
  }

  showModel(model) {
    this.model = model;
    byId("title").textContent = model.name;
    byId("settings").replaceChildren(
      span("", counted(model.layers, "layer")),
      ...model.settings.map(([name, text]) =>
        element("span", { title: text }, span("hint", name), " ", text),
      ),
    );
    byId("schedule").hidden = byId("methods").hidden = !model.plans.length;
    byId("compare-label").hidden = model.plans.length < 2;
    this.showPlan(model.plans.find((plan) => plan.best));
  }

  showPlan(plan) {
    const graph = plan?.graph ?? this.model.graphs[0];
    const section = graph === this.graph ? this.graphView.section : 0;
    Object.assign(this, { plan, graph, colourings: new Map() });
    const groups = Object.entries(colourings(this.model, graph, plan)).filter(
      ([, ways]) => ways.length,
    );
    byId("colour").replaceChildren(
      ...groups.map(([label, ways]) =>
        element(
          "optgroup",
          { label },
          ...ways.map(([name, colouring]) => {
            this.colourings.set(`${label}/${name}`, colouring);
            return option(name, `${label}/${name}`);
          }),
        ),
      ),
    );
    this.recolour(
      this.colourings.has(this.chosenColour) ? this.chosenColour : defaultColouring(graph, plan),
    );
    byId("section").replaceChildren(
      ...graph.sections.map(([start, stop], index) =>
        option(`${WHOLE.format(start + 1)} to ${WHOLE.format(stop)}`, index),
      ),
    );
    byId("section-label").hidden = graph.sections.length === 1;
    if (plan)
      byId("methods").replaceChildren(
        ...methodList(this.model, plan, (other) => this.showPlan(other)),
      );
    this.showTimeline();
    this.search(byId("search").value);
    this.showSection(section);
  }

  showSection(section) {
    byId("section").value = section;
    this.graphView.show(this.graph, section);
  }

  showTimeline() {
    this.timelineView.show(byId("compare").checked || !this.plan ? this.model.plans : [this.plan]);
  }

  recolour(key) {
    this.colourKey = byId("colour").value = key;
    this.colouring = this.colourings.get(key)();
    byId("legend").replaceChildren(
      ...legend(this.colouring, ({ label, layers }) => {
        if (key === "Plan/partition") this.selectPartition(this.plan.home[layers[0]], true);
        else this.select(this.selection.layers === layers ? {} : { title: label, layers });
      }),
    );
    this.redraw();
  }

  layerTip(layer) {
    const column = this.colourKey.startsWith("Profile/") && this.colourKey.slice("Profile/".length);
    return layerFigures(
      this.graph,
      this.plan,
      layer,
      column && [column, this.colouring.labels[layer].slice(0, 200)],
    );
  }

  /** Select nothing, some `layers`, a `partition` and its layers, or a `layer` among them. */
  select(selection) {
    const { layers } = (this.selection = selection);
    this.marked = layers && new Set(layers);
    this.markedPartitions =
      layers && this.plan && new Set(layers.map((layer) => this.plan.home[layer]));
    byId("details").replaceChildren(...details(this));
    byId("details").scrollTop = 0;
    this.redraw();
  }

  /** A layer is selected with its partition, or else with its neighbours. */
  selectLayer(layer, travel, company) {
    if (layer === undefined) return this.select({});
    const { graph, plan } = this;
    const partition = plan?.home[layer];
    const layers = company ??
      plan?.members[partition] ?? [layer, ...graph.sources[layer], ...graph.readers[layer]];
    this.select({ layer, partition, layers });
    if (travel) this.travel([layer], partition);
  }

  selectPartition(partition, travel) {
    if (partition === undefined) return this.select({});
    const layers = this.plan.members[partition];
    this.select({ partition, layers });
    if (travel) this.travel(layers, partition);
    else if (!layers.some((layer) => this.graphView.holds(layer)))
      this.showSection(this.sectionOf(layers[0]));
  }

  sectionOf(layer) {
    return this.graph.sections.findIndex(([, stop]) => layer < stop);
  }

  travel(layers, partition) {
    this.showSection(this.sectionOf(layers[0]));
    this.graphView.frame(layers);
    if (this.plan) this.timelineView.frame(this.plan, partition);
  }

  /** Mark the layers whose name or type holds the text. An exact name comes first. */
  search(text) {
    const wanted = text.trim().toLowerCase();
    const { name, type } = this.graph;
    const holds = (layer) =>
      name[layer].toLowerCase().includes(wanted) || type[layer].toLowerCase().includes(wanted);
    const exact = (layer) => name[layer].toLowerCase() === wanted;
    this.matches = wanted
      ? range(0, name.length)
          .filter(holds)
          .sort((a, b) => exact(b) - exact(a))
      : [];
    this.match = undefined;
    byId("found").value = wanted ? `${WHOLE.format(this.matches.length)} found` : "";
    this.select(wanted ? { title: `Search for “${text.trim()}”`, layers: this.matches } : {});
  }

  nextMatch(step) {
    const count = this.matches.length;
    if (!count) return;
    this.match = ((this.match ?? (step > 0 ? -1 : 0)) + step + count) % count;
    byId("found").value = `${WHOLE.format(this.match + 1)} of ${WHOLE.format(count)}`;
    this.selectLayer(this.matches[this.match], true, this.matches);
  }

  redraw() {
    this.graphView.redraw();
    this.timelineView.redraw();
  }
}

const page = new Page(readModels());
requestAnimationFrame(() => (document.body.dataset.ready = "true"));
