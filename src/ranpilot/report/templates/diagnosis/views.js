// An address such as #drive/2/5 names a view, and perhaps one of its problems.
const main = document.querySelector("main");
Bokeh.set_log_level("warn");
let shownViews;

async function showView() {
  const [kind, number, rank] = location.hash.slice(1).split("/");
  const template = document.getElementById(number ? `view-${kind}-${number}` : `view-${kind}`) ?? document.getElementById(`view-${main.dataset.start}`);
  delete main.dataset.ready;
  for (const view of [...(shownViews?.roots ?? [])]) view.remove();
  Bokeh.documents.splice(0);
  main.replaceChildren(template.content.cloneNode(true));
  document.title = `${main.querySelector("h1").textContent} - ranpilot`;
  for (const detail of main.querySelectorAll(".detail")) detail.hidden = detail.dataset.rank !== rank;
  scrollTo(0, 0);

  const read = (names) => names.split(" ").map(readLayer), titles = (node) => JSON.parse(node.dataset.titles ?? "[]");
  const charts = main.querySelector("[data-charts]"), drive = charts && readLayer(charts.dataset.charts);
  const problem = drive?.problems[rank - 1];
  const marks = {
    spots: shared.spots,
    stretches: shared.stretches,
    problems: drive?.problems.map((item) => ({ ...item, name: `Problem ${item.rank}`, address: `#drive/${number}/${item.rank}` })),
  };
  const maps = [...main.querySelectorAll("[data-maps]")].map((node, n) => {
    const rows = problem && n === 0 ? rowsBetween(drive, problem.start_s, problem.end_s) : null;
    return drawMaps(node, read(node.dataset.maps), titles(node), marks[node.dataset.marks] ?? [], rows);
  });
  if (charts) drawCharts(charts, drive, maps[0], problem);
  for (const node of main.querySelectorAll("[data-distributions]")) drawDistributions(node, read(node.dataset.distributions), titles(node));
  shownViews = await showGathered(main);
  main.dataset.ready = location.hash;
}

// One at a time, so that a quick second click finds the first view whole.
let showing = showView();
addEventListener("hashchange", () => (showing = showing.then(showView)));
