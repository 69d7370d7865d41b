// The page's data, read only when a view needs it, and the colours of each measure.
const json = (name) => JSON.parse(document.getElementById(`data-${name}`).textContent);
const shared = json("shared");
const EARTH_M = 6378137, NO_PLACE = -(2 ** 31), GREY = "#c5cad1", MAX_CELLS_IN_A_KEY = 16;

// Maps are in Web Mercator, as street tiles are.
const toX = (longitude) => (EARTH_M * longitude * Math.PI) / 180;
const toY = (latitude) => EARTH_M * Math.asinh(Math.tan((latitude * Math.PI) / 180));
const groundScale = (y) => 1 / Math.cosh(y / EARTH_M);

function unpack(text, Kind) {
  return new Kind(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function readLayer(name) {
  const layer = json(name);
  const [x, y] = [toX, toY].map((project, axis) =>
    Float64Array.from(unpack(layer.place[axis], Int32Array), (micro) => (micro === NO_PLACE ? NaN : project(micro / 1e6))));
  for (const key in layer.columns) layer.columns[key] = unpack(layer.columns[key], Float32Array);
  return { ...layer, x, y };
}

// Text from the logs only ever becomes a text node.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const TECHNOLOGY_COLOURS = [shared.colours[0], shared.colours[2], shared.colours[4]];
const cellColour = (number) => `hsl(${Math.round(215 + number * 137.5) % 360}, 60%, ${[40, 55, 68][number % 3]}%)`;

function classes(title, keys, colours, labels) {
  return { title, colour: (value) => colours[keys.indexOf(value)], key: labels.map((label, n) => [colours[n], label]) };
}

const SCALES = {
  serves: classes("Serves or is heard", [1, 0], [shared.colours[4], shared.colours[2]], ["serves", "is heard"]),
  ...Object.fromEntries(["throughput_mbps", "rsrp_dbm", "sinr_db", "rsrq_db", "uplink_mbps"].map((name) => {
    const { title, unit, edges, labels } = shared.legends[name];
    const colour = (value) => shared.colours[edges.filter((edge) => value >= edge).length];
    return [name, { title: `${title}, ${unit}`, colour, key: labels.map((label, n) => [shared.colours[n], label]) }];
  })),
  meets: classes("Targets", [0, 1], [shared.colours[0], shared.colours[3]], ["misses a target", "meets the targets"]),
  technology: classes("Technology", Object.keys(shared.technologies).map(Number), TECHNOLOGY_COLOURS, Object.values(shared.technologies)),
  cell: { title: "Serving cell", colour: cellColour, key: [] },
};

function coloursOf(layer, measure) {
  const values = layer.columns[measure];
  return Array.from(layer.x, (_, row) => (values && !Number.isNaN(values[row]) ? SCALES[measure].colour(values[row]) : GREY));
}

// The key of a measure has only what the layers hold, and says what grey means.
function keyOf(layers, measure) {
  const values = layers.flatMap((layer) => [...new Set(layer.columns[measure] ?? [NaN])]);
  const cells = measure === "cell" ? [...new Set(values)].filter((value) => !Number.isNaN(value)) : [];
  const named = cells.slice(0, MAX_CELLS_IN_A_KEY).map((number) => [cellColour(number), shared.cells[number].name]);
  const more = cells.length > named.length ? [["transparent", `and ${cells.length - named.length} more cells`]] : [];
  const unknown = measure.endsWith("_mbps") ? "not measured or not judged" : "not measured";
  return [...SCALES[measure].key, ...named, ...more, ...(values.some(Number.isNaN) ? [[GREY, unknown]] : [])];
}

function keyNodes(key) {
  return key.map(([colour, label]) => element("span", {}, element("i", { style: `background: ${colour}` }), label));
}

// Linked plots must be in one Bokeh document, so a view gathers its plots and then shows them together.
const gathered = [];
const sourceOf = (data) => new Bokeh.ColumnDataSource({ data });
const field = (name) => ({ field: name });

function newFigure(options) {
  const figure = Bokeh.Plotting.figure({ sizing_mode: "stretch_width", outline_line_color: "#dde2e8", ...options });
  figure.toolbar.logo = null;
  return figure;
}

function showPlot(figure, parent) {
  gathered.push([figure, parent.appendChild(element("div", { className: "live" }))]);
}

// A live plot keeps the size of the screen, so a printed page shows a picture of it, which scales to the paper.
let shownPlots = [];

function picturePlots() {
  for (const [figure, node] of shownPlots) {
    const view = Bokeh.index.find_one(figure);
    if (!view?.bbox.width) continue;
    if (node.nextElementSibling?.className === "printed") node.nextElementSibling.remove();
    node.after(Object.assign(view.export("png", true).canvas, { className: "printed", style: "" }));
  }
}
addEventListener("beforeprint", picturePlots);

async function showGathered(parent) {
  shownPlots = gathered.splice(0);
  const bokehDocument = new Bokeh.Document({ roots: shownPlots.map(([figure]) => figure) });
  const views = await Bokeh.embed.add_document_standalone(bokehDocument, parent, shownPlots.map(([, node]) => node));
  await Promise.all([...views.roots].map((view) => view.ready));
  await new Promise(requestAnimationFrame);
  picturePlots();
  return views;
}
