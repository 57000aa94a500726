// Keeps a page up to date by fetching it again and changing only what differs.
// Every page also works without this script.

const root = document.documentElement;
const clock = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

function localize(page) {
  for (const time of page.querySelectorAll("time")) {
    time.title = clock.format(new Date(time.dateTime));
    if ("clock" in time.dataset) time.textContent = time.title;
  }
}

// A form that is open or half typed stays as it is, even if its command no longer applies.
const inUse = (node) => node instanceof HTMLFormElement && (node.matches(":popover-open") || Boolean(node.elements.text?.value));
const kept = (node) => inUse(node) || node.hasAttribute?.("data-keep");
const alike = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

function morph(node, fresh) {
  if (kept(node) || node.isEqualNode(fresh)) return;
  if (!(node instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue; // what is unfolded is the reader's choice
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  // Nodes are never moved, since that would take their focus.
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((child) => child.id));
  const old = [...node.childNodes];
  let next = 0;
  const dropUpTo = (end) => old.slice(next, end).forEach((child) => kept(child) || child.remove());
  for (const child of wanted) {
    let at = next;
    while (at < old.length && !alike(old[at], child) && !(old[at].id && ids.has(old[at].id))) at++;
    if (at < old.length && alike(old[at], child)) {
      dropUpTo(at);
      morph(old[at], child);
      next = at + 1;
    } else {
      node.insertBefore(child, old[next] ?? null);
    }
  }
  dropUpTo(old.length);
}

// A narrow screen shows only part of the graph. That part follows the task, and is otherwise the reader's to scroll.
let centred;
function centre() {
  const here = document.querySelector(".graph .here");
  const place = here && here.textContent + innerWidth;
  if (!here || place === centred) return;
  centred = place;
  const box = here.getBoundingClientRect();
  here.closest(".scroll").scrollLeft += box.x + box.width / 2 - innerWidth / 2;
}

let events, timer, fetching, again;

async function refresh() {
  again = true;
  if (fetching || document.hidden) return;
  fetching = true;
  clearTimeout(timer);
  while (again) {
    again = false;
    try {
      const response = await fetch(location.href);
      if (!response.headers.get("Content-Type").startsWith("text/html")) throw new Error("signed out");
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      localize(page);
      document.title = page.title;
      morph(document.body, page.body);
      centre();
      root.dataset.live = events?.readyState === EventSource.OPEN;
    } catch {
      root.dataset.live = false;
    }
  }
  fetching = false;
  // No event tells of an agent's screen, or of time passing.
  timer = setTimeout(refresh, "restless" in document.body.dataset ? 1000 : 30000);
}

// A hidden tab lets go of its stream, since a browser has only six connections to a host.
function listen() {
  events?.close();
  if (document.hidden) return;
  events = new EventSource("/api/events");
  events.onmessage = refresh;
  events.onerror = () => (root.dataset.live = false);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  refresh().then(() => document.getElementById("tabs")?.scrollIntoView({ block: "nearest" }));
});
document.addEventListener("visibilitychange", listen);
addEventListener("popstate", refresh);
addEventListener("resize", centre);

localize(document);
centre();
listen();
