// What stands on a map beside the samples: sectors with their labels, numbered marks, and the audit's findings.
const MARK_PX = 21, MAX_MARKS = 25, MAX_LABELLED_SITES = 80, CHANGED = "#7b3294", INK = "#1c2430", FAULT = "#b00020";
const STATUS_COLOURS = { fixed: "#bfe3c0", persists: "#ffe29a", new: "#f6b3b3" };

// The source of these marks has a `name` for the tooltip and an `address` to go to.
function addLinks(figure, renderer) {
  const source = renderer.data_source;
  figure.add_tools(new Bokeh.HoverTool({ renderers: [renderer], tooltips: [["", "@name"]], visible: false }));
  source.selected.properties.indices.change.connect(() => source.selected.indices.length && (location.hash = source.data.address[source.selected.indices[0]]));
  return renderer;
}

function addText(figure, source, options) {
  return figure.text({ x: field("x"), y: field("y"), text: field("text"), text_align: "center", text_baseline: "middle", text_color: INK, source, ...options });
}

// A site is labelled with what its cells' names have in common, and each sector with the rest of its name.
function labelSectors(figure, cells) {
  const sites = [...Map.groupBy(cells, (cell) => cell.place.map((value) => value.toFixed(4)).join()).values()];
  const labels = { x: [], y: [], text: [], right: [], down: [], colour: [] };
  const add = (cell, text, right, down, colour) => Object.entries({ x: toX(cell.place[0]), y: toY(cell.place[1]), text, right, down, colour })
    .forEach(([name, value]) => labels[name].push(value));
  for (const own of sites.filter((own) => sites.length <= MAX_LABELLED_SITES || own.some((cell) => cell.changed))) {
    let stem = own[0].name;
    for (const cell of own) while (!cell.name.startsWith(stem)) stem = stem.slice(0, -1);
    add(own[0], stem.replace(/[\s_-]+$/, "") || own[0].name, 0, 25, INK);
    for (const cell of new Map(own.toReversed().map((cell) => [cell.azimuth, cell])).values()) {
      const turn = (cell.azimuth * Math.PI) / 180, rest = cell.name.slice(stem.length);
      if (cell.azimuth !== null && rest.length <= 2) add(cell, rest, 11 * Math.sin(turn), -11 * Math.cos(turn), cell.changed ? "white" : INK);
    }
  }
  addText(figure, sourceOf(labels), { x_offset: field("right"), y_offset: field("down"), text_color: field("colour"), text_font_size: "10px", name: "labels" });
}

function addSectors(figure, own) {
  const cells = shared.cells.map((cell, number) => ({ ...cell, number, changed: own === undefined ? cell.changed : number === own })).filter((cell) => cell.place);
  const angle = (cell, side) => (cell.azimuth === null ? side * 3.14 : ((90 - cell.azimuth + side * 28) * Math.PI) / 180);
  const source = sourceOf({
    x: cells.map((cell) => toX(cell.place[0])), y: cells.map((cell) => toY(cell.place[1])),
    start: cells.map((cell) => angle(cell, -1)), end: cells.map((cell) => angle(cell, 1)),
    plain: cells.map((cell) => (cell.changed ? CHANGED : "#aeb6c0")), own: cells.map((cell) => cellColour(cell.number)),
    name: cells.map((cell) => cell.name), address: cells.map((cell) => `#cell/${cell.number + 1}`),
  });
  const renderer = figure.wedge({
    x: field("x"), y: field("y"), radius: { value: cells.length > 300 ? 7 : 18, units: "screen" }, start_angle: field("start"), end_angle: field("end"),
    fill_color: field("plain"), fill_alpha: 0.9, line_color: "white", source, name: "sectors",
  });
  labelSectors(figure, cells);
  return addLinks(figure, renderer);
}

function columnsOf(marks) {
  const column = (read) => marks.map(read).reverse();
  return {
    x: column((mark) => mark.x), y: column((mark) => mark.y), text: column((mark) => `${mark.rank}`), name: column((mark) => mark.name),
    address: column((mark) => mark.address), fill: column((mark) => STATUS_COLOURS[mark.status] ?? "white"),
  };
}

const placed = (marks) => marks.filter((mark) => mark.longitude !== null).map((mark) => ({ ...mark, x: toX(mark.longitude), y: toY(mark.latitude) }));

// A mark that would overlap a worse one is a dot, until the map is zoomed in far enough.
function addMarks(figure, marks, widthPx) {
  const every = placed(marks), source = sourceOf(columnsOf([])), dots = sourceOf(columnsOf([])), at = { x: field("x"), y: field("y") };
  const small = figure.scatter({ ...at, size: 7, fill_color: field("fill"), line_color: INK, source: dots, name: "dots" });
  const circles = figure.scatter({ ...at, size: MARK_PX - 2, fill_color: field("fill"), line_color: INK, line_width: 1.5, source, name: "marks" });
  addText(figure, source, { text_font_size: "11px" });
  function spread() {
    const { x_range, y_range } = figure, gap = (MARK_PX * (x_range.end - x_range.start)) / widthPx(), shown = [], hidden = [];
    for (const mark of every.filter(({ x, y }) => x >= x_range.start && x <= x_range.end && y >= y_range.start && y <= y_range.end)) {
      const isClear = shown.length < MAX_MARKS && shown.every((other) => Math.hypot(other.x - mark.x, other.y - mark.y) >= gap);
      (isClear ? shown : hidden).push(mark);
    }
    [source.data, dots.data] = [columnsOf(shown), columnsOf(hidden)];
  }
  for (const range of [figure.x_range, figure.y_range]) range.change.connect(spread);
  return [addLinks(figure, circles), addLinks(figure, small)];
}

function addFindings(figure, findings) {
  const source = sourceOf(columnsOf(placed(findings)));
  return addLinks(figure, figure.scatter({ x: field("x"), y: field("y"), size: 44, marker: "square", fill_color: null, line_color: FAULT, line_width: 2.5, source, name: "findings" }));
}
