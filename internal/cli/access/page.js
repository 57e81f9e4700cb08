"use strict";
// Draws principals against the units and accounts of one unit at a time.
// Names come from an identity provider, so they only ever become text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) {
    if (child) made.append(child);
  }
  return made;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Each place gets its path from the root. An account outside the tree is shown under the root.
const units = new Map(data.units.map((unit) => [unit.id, unit]));
const root = data.units.find((unit) => !unit.parent) ?? { id: "", name: "Accounts" };
const pathTo = (place) => (place === root ? [root] : [...pathTo(units.get(place.parent) ?? root), place]);
for (const unit of [root, ...data.units]) Object.assign(unit, { isUnit: true, size: 0, path: pathTo(unit) });
for (const account of data.accounts) {
  account.path = pathTo(account);
  account.path.slice(0, -1).forEach((unit) => unit.size++);
  account.words = `${account.path.map((place) => place.name).join("/")} ${account.id}`.toLowerCase();
}
for (const principal of data.principals) {
  principal.people = principal.members?.map((i) => data.principals[i]);
  principal.words = [principal.name, principal.id, principal.deleted ? "deleted" : "", ...(principal.people ?? []).map((user) => user.name)].join("\n").toLowerCase();
}
for (const set of data.sets) set.words = [set.name, ...set.policies, set.boundary, set.inline].join("\n").toLowerCase();
for (const claims of data.claims) claims.words = claims.by.toLowerCase();
const assignments = data.assignments.map(([principal, set, account, claims]) => ({
  principal: data.principals[principal], set: data.sets[set], account: data.accounts[account], claims: data.claims[claims],
}));

// The unit is kept in the address, so that the browser's Back leaves it.
const currentUnit = () => units.get(location.hash.slice(1)) ?? root;
const opened = new Set();
// A browser takes seconds to lay out more cells than this, so further rows are drawn only on request.
let cellLimit = 10000;

const searchTerms = () => byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);

// An assignment is shown if each word is in its principal, a member, its set, its account or its claims.
function search() {
  let found = assignments.filter((a) => !byId("unclaimed").checked || a.claims.state !== "claimed");
  for (const term of searchTerms()) {
    const hits = new Set([data.principals, data.sets, data.accounts, data.claims].flat().filter((thing) => thing.words.includes(term)));
    found = found.filter((a) => hits.has(a.principal) || hits.has(a.set) || hits.has(a.account) || hits.has(a.claims));
  }
  return found;
}

function unitButton(unit) {
  return element("button", { onclick: () => { location.hash = unit.id; } }, unit.name);
}

function columnHeading(place) {
  if (place.isUnit) return element("th", { scope: "col" }, unitButton(place), element("small", {}, count(place.size, "account")));
  return element("th", { scope: "col" }, place.name, element("small", {}, place.id), place.note && element("small", { className: "deleted" }, place.note));
}

function chip(set, held, place) {
  const state = held.find((a) => a.claims.state !== "claimed")?.claims.state ?? "claimed";
  const share = place?.isUnit && held.length < place.size ? ` ${held.length}/${place.size}` : "";
  return element("span", { className: `chip ${state}`, title: `${set.grants} (${state})` }, set.name + share);
}

function cell(held, place) {
  return element("td", {}, [...groupBy(held, (a) => a.set)].map(([set, ofSet]) => chip(set, ofSet, place)));
}

function people(principal) {
  if (principal.kind !== "group" || principal.deleted) return [];
  const names = principal.people?.map((user) => element("li", {}, user.name));
  const none = names ? "Nobody is in this group." : "Its members could not be read.";
  return [element("h3", {}, "People"), names?.length ? element("ul", { className: "people" }, names) : element("p", {}, none)];
}

function detailRow(principal, held, width) {
  const lines = [...groupBy(held, (a) => a.set)].flatMap(([set, ofSet]) =>
    [...groupBy(ofSet, (a) => a.claims)].map(([claims, same]) =>
      element("li", {}, chip(set, same), claims.by ? `claimed by ${claims.by}` : claims.state,
        element("small", {}, `${count(same.length, "account")}: ${same.map((a) => a.account.name).join(", ")}`))));
  return element("tr", { className: "detail" }, element("td", { colSpan: width },
    element("div", {}, people(principal), element("h3", {}, "Access"), element("ul", {}, lines), element("small", {}, `${principal.kind} id ${principal.id}`))));
}

function rowHeading(principal, onToggle) {
  const button = element("button", { onclick: () => onToggle(button) }, principal.name);
  button.setAttribute("aria-expanded", opened.has(principal));
  const terms = searchTerms();
  const matching = (principal.people ?? []).filter((user) => terms.some((term) => user.name.toLowerCase().includes(term)));
  const names = matching.slice(0, 3).map((user) => user.name).join(", ") + (matching.length > 3 ? ` and ${matching.length - 3} more` : "");
  return element("th", { scope: "row" }, button,
    principal.deleted
      ? element("small", { className: "deleted" }, `deleted ${principal.kind}`)
      : element("small", {}, principal.people ? `group of ${principal.people.length}` : principal.kind, names && `, with ${names}`));
}

function rowsOf(principal, held, columns, columnOf) {
  const byColumn = groupBy(held, columnOf);
  const detail = () => detailRow(principal, held, columns.length + 1);
  const row = element("tr", {}, rowHeading(principal, (button) => {
    if (opened.delete(principal)) {
      row.nextSibling.remove();
    } else {
      opened.add(principal);
      row.after(detail());
    }
    button.setAttribute("aria-expanded", opened.has(principal));
  }), columns.map((place) => cell(byColumn.get(place) ?? [], place)));
  return opened.has(principal) ? [row, detail()] : [row];
}

function setEntry(set) {
  const names = new Map(data.accounts.map((account) => [account.id, account.name]));
  return element("details", {}, element("summary", {}, element("b", {}, set.name), " ", element("span", { className: "quiet" }, set.grants)),
    element("p", {}, `Managed policies: ${set.policies.join(", ") || "none"}`),
    element("p", {}, `Permissions boundary: ${set.boundary ?? "none"}`),
    set.outdated && element("p", {}, `These accounts have an earlier version, which may grant something else: ${set.outdated.map((id) => names.get(id) ?? id).join(", ")}`),
    set.inline && element("pre", {}, set.inline));
}
const setEntries = new Map(data.sets.map((set) => [set, setEntry(set)]));

function draw() {
  const unit = currentUnit();
  const depth = unit.path.length;
  const columnOf = (a) => a.account.path[depth];
  const found = search();
  const here = found.filter((a) => a.account.path[depth - 1] === unit);
  const columns = [...new Set(here.map(columnOf))].sort((a, b) => Boolean(b.isUnit) - Boolean(a.isUnit) || byName(a, b));
  const rows = [...groupBy(here, (a) => a.principal)];
  const rowLimit = Math.ceil(cellLimit / (columns.length + 1));

  byId("path").replaceChildren(...unit.path.flatMap((above) => (above === unit ? [above.name] : [unitButton(above), " / "])));
  byId("count").replaceChildren(element("span", {},
    `${count(here.length, "assignment")} for ${count(rows.length, "principal")}.`,
    found.length > here.length && ` ${found.length - here.length} more outside this unit.`,
    rows.length > rowLimit && [` Only the first ${rowLimit} rows are drawn. `, element("button", { onclick: () => { cellLimit = Infinity; draw(); } }, "Draw them all")]));
  byId("matrix").replaceChildren(
    element("thead", {}, element("tr", {}, element("th", { scope: "col" }, "Group or user"), columns.map(columnHeading))),
    element("tbody", {}, rows.slice(0, rowLimit).flatMap(([principal, held]) => rowsOf(principal, held, columns, columnOf))));
  const shown = new Set(here.map((a) => a.set));
  byId("sets").replaceChildren(...data.sets.filter((set) => shown.has(set) || here.length === assignments.length).map((set) => setEntries.get(set)));
}

byId("search").addEventListener("input", draw);
byId("unclaimed").addEventListener("change", draw);
addEventListener("hashchange", draw);
draw();
