// One map, or several side by side that move together.
const MAP_HEIGHT = 440, SMALL_MAP_HEIGHT = 340, MAX_LINES = 400;

// Both axes keep one scale, whatever the map's width.
function lookAt(figure, xs, ys, width) {
  const [[left, right], [bottom, top]] = [xs, ys].map((values) =>
    values.reduce(([low, high], value) => (Number.isNaN(value) ? [low, high] : [Math.min(low, value), Math.max(high, value)]), [Infinity, -Infinity]));
  const perPixel = 1.2 * Math.max((right - left) / width, (top - bottom) / figure.height, 1);
  for (const [range, middle, pixels] of [[figure.x_range, (left + right) / 2, width], [figure.y_range, (top + bottom) / 2, figure.height]]) {
    const [start, end] = [middle - (perPixel * pixels) / 2, middle + (perPixel * pixels) / 2];
    range.setv({ start, end, reset_start: start, reset_end: end });
  }
}

function addScale(figure) {
  const ground = new Bokeh.Range1d();
  const follow = () => ground.setv({ start: 0, end: (figure.x_range.end - figure.x_range.start) * groundScale(figure.y_range.start) });
  figure.x_range.change.connect(follow);
  follow();
  figure.add_layout(new Bokeh.ScaleBar({ range: ground, unit: "m", location: "bottom_left", border_line_color: null, background_fill_alpha: 0, bar_length: 0.15 }));
}

function linesToCells(layer, rows) {
  const step = Math.ceil(rows.length / MAX_LINES), place = (row) => shared.cells[layer.columns.cell?.[row]]?.place;
  const some = rows.filter((row, n) => n % step === 0 && place(row));
  return {
    x0: some.map((row) => layer.x[row]), y0: some.map((row) => layer.y[row]),
    x1: some.map((row) => toX(place(row)[0])), y1: some.map((row) => toY(place(row)[1])),
  };
}

function newMap(layer, frame, { marks, findings, ownCell, widthPx }) {
  const figure = newFigure({
    ...frame, min_border: 0, x_axis_type: null, y_axis_type: null, background_fill_color: "#fafbfc",
    tools: "pan,wheel_zoom,zoom_in,zoom_out,reset,save", toolbar_location: "right", toolbar_inner: true,
  });
  if (shared.tiles) {
    const attribution = shared.tiles.includes("openstreetmap") ? "\u00a9 OpenStreetMap contributors" : "";
    figure.renderers = [new Bokeh.TileRenderer({ tile_source: new Bokeh.WMTSTileSource({ url: shared.tiles, attribution }), alpha: 0.6 })];
  }
  const segment = (options) => figure.segment({
    x0: field("x0"), y0: field("y0"), x1: field("x1"), y1: field("y1"), source: sourceOf(linesToCells(layer, [])), ...options,
  }).data_source;
  const lines = segment({ line_color: "#5b6675", line_alpha: 0.3, name: "lines" });
  const samples = sourceOf({ x: layer.x, y: layer.y, colour: coloursOf(layer, null) });
  figure.scatter({ x: field("x"), y: field("y"), size: 6, fill_color: field("colour"), line_color: null, source: samples, name: "samples" });
  const sectors = addSectors(figure, ownCell);
  figure.add_tools(new Bokeh.TapTool({ renderers: [...addMarks(figure, marks, widthPx), sectors, addFindings(figure, findings)], visible: false }));
  const pointer = segment({ line_color: "#1c2430", line_width: 2 }), here = sourceOf({ x: [], y: [] });
  figure.scatter({ x: field("x"), y: field("y"), size: 14, fill_color: null, line_color: "#1c2430", line_width: 3, source: here, name: "here" });
  return {
    figure,
    colourBy(measure) {
      samples.data = { ...samples.data, colour: coloursOf(layer, measure) };
      sectors.glyph.fill_color = field(measure === "cell" ? "own" : "plain");
    },
    linesFrom: (rows) => (lines.data = linesToCells(layer, rows)),
    highlight: (rows) => (samples.selected.indices = rows.length < layer.x.length ? rows : []),
    pointAt(row) {
      here.data = { x: [layer.x[row]], y: [layer.y[row]] };
      pointer.data = linesToCells(layer, [row]);
    },
  };
}

// A map opens coloured by what was judged, which for a video or a call is not the throughput.
function firstMeasure(node, layers, measures) {
  const judged = measures.filter((name) => name !== "throughput_mbps" || layers.at(-1).is_rate_judged !== false);
  return measures.includes(node.dataset.measure) ? node.dataset.measure : (judged[0] ?? measures[0]);
}

// `rows` are those to look at, with lines to their serving cells. This returns the first map, or null with no positions.
function drawMaps(node, layers, titles, marks, rows) {
  if (layers.every((layer) => layer.x.every(Number.isNaN))) {
    node.append(element("p", { className: "muted" }, "The log has no positions, so there is no map."));
    return null;
  }
  const ownCell = node.dataset.cell && Number(node.dataset.cell), every = (layer) => [...layer.x.keys()];
  const measures = Object.keys(SCALES).filter((name) => layers.some((layer) => layer.columns[name]));
  const select = element("select", {}, ...measures.map((name) => element("option", { value: name }, SCALES[name].title)));
  const box = element("input", { type: "checkbox" }), legend = element("span", { className: "legend" });
  const hasLines = layers[0].columns.cell && shared.cells.some((cell) => cell.place);
  const grid = element("div", { className: "side-by-side" }, ...layers.map((_, n) => element("div", {}, element("b", {}, titles[n] ?? ""))));
  node.append(element("div", { className: "controls" }, element("label", {}, "Colour by ", select), legend,
    hasLines ? element("label", { className: "on-screen" }, box, " lines to serving cells") : ""), grid);

  let width = grid.firstChild.clientWidth;
  const findings = "findings" in node.dataset ? shared.findings : [];
  const frame = { x_range: new Bokeh.Range1d(), y_range: new Bokeh.Range1d(), height: layers.length > 2 ? SMALL_MAP_HEIGHT : MAP_HEIGHT };
  const marksOf = (n) => marks.filter((mark) => !mark.network || mark.network === titles[n]);
  const maps = layers.map((layer, n) => newMap(layer, frame, { marks: marksOf(n), findings, ownCell, widthPx: () => width }));
  const isPart = rows?.some((row) => !Number.isNaN(layers[0].x[row])), { x1, y1 } = linesToCells(layers[0], rows ?? []);
  const others = placed([...findings, ...[shared.cells[ownCell]?.place].filter(Boolean).map(([longitude, latitude]) => ({ longitude, latitude }))]);
  const [xs, ys] = [["x", x1], ["y", y1]].map(([axis, ends]) =>
    [...(isPart ? rows.map((row) => layers[0][axis][row]) : layers.flatMap((layer) => [...layer[axis]])), ...ends, ...others.map((mark) => mark[axis])]);
  lookAt(maps[0].figure, xs, ys, width);
  new ResizeObserver(() => {
    const now = grid.firstChild.clientWidth;
    if (now && now !== width && !matchMedia("print").matches) lookAt(maps[0].figure, xs, ys, (width = now));
  }).observe(grid.firstChild);

  const marked = ownCell !== undefined ? "this cell" : shared.cells.some((cell) => cell.changed) ? "cell to change" : null;
  const statuses = Object.entries(STATUS_COLOURS).filter(([status]) => marks.some((mark) => mark.status === status));
  select.value = firstMeasure(node, layers, measures);
  select.onchange = () => {
    maps.forEach((map) => map.colourBy(select.value));
    legend.replaceChildren(...keyNodes([
      ...(select.value ? keyOf(layers, select.value) : []), ...(marked && select.value !== "cell" ? [[CHANGED, marked]] : []),
      ...statuses.map(([status, colour]) => [colour, `numbered: ${status}`]),
    ]), findings.length ? element("span", {}, element("i", { className: "finding" }), "contradicts the cell table") : "");
  };
  box.onchange = () => maps.forEach((map, n) => map.linesFrom(box.checked ? every(layers[n]) : (rows ?? [])));
  select.onchange();
  box.onchange();
  maps.forEach((map, n) => {
    addScale(map.figure);
    showPlot(map.figure, grid.children[n]);
  });
  return maps[0];
}
