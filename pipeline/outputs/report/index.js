// The list of queries. The address names the one that is shown.

const BATCH = 200;
const byId = (id) => document.getElementById(id);
const { rows, isOneRun } = JSON.parse(byId("data").textContent);
const linkTo = (row) => `#${encodeURIComponent(`${row.video}/${row.id}`.toWellFormed())}`;
const chosen = () => rows.find((row) => linkTo(row) === location.hash) ?? rows[0];
let most = BATCH;

function list() {
  const wanted = byId("filter").value.toLowerCase(), current = chosen();
  const kept = rows.filter((row) => `${row.video}/${row.id} ${wordsOf(row)} ${row.status}`.toLowerCase().includes(wanted));
  byId("more").hidden = kept.length <= most;
  byId("rows").replaceChildren(...kept.slice(0, most).map((row) => {
    const where = `${row.video} / ${row.id}${row.status === "found" ? "" : `: ${row.status}`}`;
    const link = element("a", { href: linkTo(row) }, wordsOf(row), element("small", { className: row.status }, where));
    const objects = row.error ? "" : row.objects.length;
    const cells = [link, figure(row.score, 1), objects, figure(row.confidence), figure(row.agreement)];
    return element("tr", { className: row === current ? "current" : "" }, ...cells.map((cell) => element("td", {}, cell)));
  }));
}

async function show() {
  const row = chosen();
  list();
  const view = row ? await queryView(row, rows) : [element("h2", {}, "No video has been finished.")];
  if (row === chosen()) byId("query").replaceChildren(...view.filter(Boolean));
}

const count = (status) => `${rows.filter((row) => row.status === status).length} ${status}`;
const scored = rows.map((row) => row.score).filter((score) => score !== null);
const mean = scored.length && isOneRun ? [`mean J&F ${figure(scored.reduce((a, b) => a + b) / scored.length, 1)}`] : [];
const outdated = rows.some((row) => row.status === "outdated") ? [count("outdated")] : [];
byId("totals").textContent = [...["found", "not found", "failed"].map(count), ...outdated, ...mean].join(", ");
byId("filter").oninput = list;
byId("more").onclick = () => { most += BATCH; list(); };
onhashchange = show;
show();
