// The dashboard's own addresses, and moving between them.

export function modelLink(name, tab = "overview", version = null) {
  return `#/models/${encodeURIComponent(name)}/${tab}${version == null ? "" : `?version=${version}`}`;
}

export function currentRoute() {
  const [path, query] = location.hash.slice("#/".length).split("?");
  const [section, name, tab] = path.split("/");
  return { section, name, tab, version: new URLSearchParams(query).get("version") };
}

/** Show a page afresh, with a line of news on top. */
export function go(link, news = null) {
  if (link !== location.hash) history.pushState(null, "", link);
  dispatchEvent(new CustomEvent("hashchange", { detail: news }));
}
