// The page's data, with the indexes that are cheaper to rebuild here than to store.

function readModels() {
  const models = JSON.parse(byId("data").textContent);
  for (const model of models) {
    for (const graph of model.graphs) {
      graph.readers = graph.name.map(() => []);
      graph.sources.forEach((sources, layer) =>
        sources.forEach((s) => graph.readers[s].push(layer)),
      );
    }
    for (const plan of model.plans) indexPlan(plan, model.graphs[plan.graph]);
  }
  return models;
}

function indexPlan(plan, graph) {
  plan.graph = graph;
  plan.critical = new Set(plan.criticalPath);
  plan.members = plan.runs.server.map(() => []);
  plan.home.forEach((partition, layer) => plan.members[partition].push(layer));
  plan.transfers = plan.transfers.map(([sender, receiver, sizeBytes, arrivalMs, critical]) => ({
    sender,
    receiver,
    sizeBytes,
    arrivalMs,
    critical,
  }));
  plan.lanes = new Map(
    plan.lanes.map(([server, label, speed, epcMb, largestMb, shareMb]) => [
      server,
      { server, label, speed, epcMb, largestMb, shareMb, partitions: [] },
    ]),
  );
  plan.runs.server.forEach((server, partition) =>
    plan.lanes.get(server).partitions.push(partition),
  );
}

const laneOf = (plan, partition) => plan.lanes.get(plan.runs.server[partition]);

/** When the switch before a partition begins; for a server's first, the cold load. */
function switchStartMs(plan, partition) {
  const previous = plan.runs.previous[partition];
  return previous === null ? 0 : plan.runs.endMs[previous];
}

/** Return a profile column's cell for each layer of a graph, shards included. */
const cellsOf = (graph, cells) => graph.row.map((row) => cells[row]);
