// Time charts that move together and point at the map, and distributions.
const CHART_HEIGHT = 135, BLUE = shared.colours[4], ORANGE = shared.colours[1];

function rowsBetween(layer, fromS, toS) {
  return [...layer.columns.seconds.keys()].filter((row) => layer.columns.seconds[row] >= fromS && layer.columns.seconds[row] <= toS);
}

function describeSample(layer, row, timeMs) {
  const known = (name) => layer.columns[name] && !Number.isNaN(layer.columns[name][row]);
  const value = (name) => layer.columns[name][row], cell = (name) => shared.cells[value(name)].name;
  const parts = Object.keys(shared.legends).filter(known)
    .map((name) => `${shared.legends[name].title} ${value(name).toFixed(1)} ${shared.legends[name].unit}`);
  parts.push(...Object.keys(shared.charted).filter(known).map((name) => `${shared.charted[name]} ${+value(name).toFixed(1)}`));
  if (known("technology")) parts.push(shared.technologies[value("technology")]);
  if (known("cell")) parts.push(`serving ${cell("cell")}`);
  if (known("neighbor")) parts.push(`best neighbour ${cell("neighbor")} at ${value("neighbor_dbm").toFixed(1)} dBm`);
  return `${new Date(timeMs).toISOString().slice(11, 19)}: ${parts.join(", ")}`;
}

function drawCharts(node, layer, map, problem) {
  const { columns } = layer, toMs = (seconds) => 1000 * (layer.start_s + seconds), toSeconds = (ms) => ms / 1000 - layer.start_s;
  const time = Float64Array.from(columns.seconds, toMs), margin = problem && Math.max(30, problem.end_s - problem.start_s);
  const [start, end] = problem ? [toMs(problem.start_s - margin), toMs(problem.end_s + margin)] : [time[0], time.at(-1) + 1000];
  const x_range = new Bokeh.Range1d({ start, end }), readout = element("p", { className: "readout" }, "Point at a chart to find the place. Drag to zoom.");
  const bands = ["cell", "technology"].filter((name) => columns[name]);
  const source = sourceOf({ time, next: time.map((at, row) => time[row + 1] ?? at + 1000), ...columns,
    ...Object.fromEntries(bands.map((name) => [`${name}_colour`, coloursOf(layer, name)])) });
  const shades = sourceOf({ from: layer.problems.map((item) => toMs(item.start_s - 0.5)), to: layer.problems.map((item) => toMs(item.end_s + 0.5)) });
  const cursor = new Bokeh.Span({ dimension: "height", line_color: "#5b6675" });
  node.append(readout);

  function chart(title, options) {
    const figure = newFigure({ x_range, x_axis_type: "datetime", height: CHART_HEIGHT, min_border_left: 50, toolbar_location: null,
      tools: [new Bokeh.BoxZoomTool({ dimensions: "width" })], title: new Bokeh.Title({ text: title, text_font_size: "12px" }), ...options });
    figure.xaxis.formatter = new Bokeh.DatetimeTickFormatter({ seconds: "%T", minsec: "%T", minutes: "%R", hourmin: "%R", hours: "%R", days: "%R", context: null });
    figure.yaxis.ticker = new Bokeh.BasicTicker({ desired_num_ticks: 3, num_minor_ticks: 0 });
    figure.add_tools(new Bokeh.CrosshairTool({ overlay: cursor }));
    figure.on_event("mousemove", ({ x }) => {
      const row = time.findIndex((at) => at >= x - 500);
      if (row < 0) return;
      readout.textContent = describeSample(layer, row, time[row]);
      map?.pointAt(row);
    });
    return figure;
  }

  for (const name of Object.keys(SCALES).filter((key) => key in shared.legends && columns[key])) {
    const hasNeighbour = name === "rsrp_dbm" && columns.neighbor_dbm, hasThreshold = name === "throughput_mbps" && layer.threshold;
    const judged = layer.problems.filter((item) => item.threshold_mbps && name === (item.kind === "uplink" ? "uplink_mbps" : "throughput_mbps"));
    const figure = chart(SCALES[name].title + (hasNeighbour ? " (orange: best neighbour)" : hasThreshold || judged.length ? " (dashed: usual threshold; red: a problem's own)" : ""), {});
    figure.vstrip({ x0: field("from"), x1: field("to"), source: shades, fill_color: "#fde0dd", line_color: null });
    if (hasNeighbour) figure.line({ x: field("time"), y: field("neighbor_dbm"), source, line_color: ORANGE });
    figure.line({ x: field("time"), y: field(name), source, line_color: BLUE, line_width: 1.3 });
    // Separate tests have gaps between them, which a line alone would not show.
    if (columns[name].filter(Number.isNaN).length > time.length / 2) figure.scatter({ x: field("time"), y: field(name), source, size: 4, color: BLUE });
    if (hasThreshold) figure.add_layout(new Bokeh.Span({ location: layer.threshold, dimension: "width", line_dash: "dashed" }));
    const levels = judged.map((item) => item.threshold_mbps);
    figure.segment({ x0: judged.map((item) => toMs(item.start_s - 0.5)), x1: judged.map((item) => toMs(item.end_s + 0.5)), y0: levels, y1: levels, line_color: FAULT, line_width: 2 });
    showPlot(figure, node);
  }
  for (const [name, title] of Object.entries(shared.charted).filter(([key]) => columns[key])) {
    const figure = chart(title, { height: 110 });
    figure.vstrip({ x0: field("from"), x1: field("to"), source: shades, fill_color: "#fde0dd", line_color: null });
    figure.line({ x: field("time"), y: field(name), source, line_color: BLUE, line_width: 1.3 });
    showPlot(figure, node);
  }
  if (bands.length) {
    const figure = chart(bands.map((name) => SCALES[name].title).join(", and below it: "), { height: 85, y_axis_type: null });
    bands.forEach((name, n) => figure.quad({ left: field("time"), right: field("next"), top: -n, bottom: -n - 0.8, color: field(`${name}_colour`), source }));
    showPlot(figure, node);
  }
  const keys = bands.map(() => node.appendChild(element("div", { className: "controls band-key" })));
  function follow() {
    const rows = rowsBetween(layer, toSeconds(x_range.start), toSeconds(x_range.end));
    map?.highlight(rows);
    bands.forEach((name, n) => keys[n].replaceChildren(`${SCALES[name].title}:`, ...keyNodes(keyOf([{ columns: { [name]: rows.map((row) => columns[name][row]) } }], name))));
  }
  x_range.change.connect(follow);
  follow();
  node.append(element("button", { onclick: () => x_range.setv({ start: time[0], end: time.at(-1) + 1000 }) }, "Show all times"));
}

function drawDistributions(node, layers, titles) {
  node.className = "side-by-side";
  const names = Object.keys(SCALES).filter((name) => layers.some((layer) => layer.percentiles[name]));
  const boxes = names.map(() => node.appendChild(element("div")));
  names.forEach((name, place) => {
    const figure = newFigure({ height: 220, toolbar_location: null, tools: "", x_axis_label: SCALES[name].title, y_axis_label: "% of samples below" });
    layers.forEach((layer, n) => {
      const x = layer.percentiles[name], label = titles[n] ? { legend_label: titles[n] } : {};
      if (x) figure.line({ x, y: [...x.keys()], line_color: layers.length > 2 ? cellColour(n) : n === layers.length - 1 ? BLUE : ORANGE, line_width: 2, ...label });
    });
    if (titles[0]) Object.assign(figure.legend, { location: "bottom_right", label_text_font_size: "11px", padding: 3, spacing: 0 });
    showPlot(figure, boxes[place]);
  });
}
