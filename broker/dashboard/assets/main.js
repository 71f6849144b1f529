// Moves between pages, and carries out the buttons that act on the grid.
import { confirmed, showPicture, toast } from "./dialogs.js";
import { setUpForm } from "./form.js";
import "./keys.js";
import { Live } from "./live.js";
import { ask, takeKey } from "./server.js";

const byId = (id) => document.getElementById(id);
const main = byId("page");
let page;
let shownPath;

function showPulse(state, text) {
  byId("pulse").dataset.state = state;
  byId("pulse").firstElementChild.textContent = byId("pulse").title = text;
}

function showTrouble(text = "") {
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
  byId("trouble").hidden = !text;
  main.classList.toggle("stale", Boolean(text));
}

// Decides what an answer does to the frame, and whether it replaces the page.
function receive(view) {
  main.classList.remove("loading");
  const outdated = view.trouble && shownPath === location.pathname;
  showTrouble(view.locked ? "" : view.error || (outdated ? view.trouble : ""));
  showPulse(...(view.error || view.trouble ? ["off", "Offline"] : ["on", "Live"]));
  if (view.locked) {
    main.replaceChildren(byId("locked").content.cloneNode(true));
    shownPath = undefined;
  }
  if (view.error || outdated) return false;
  if (!view.trouble) shownPath = location.pathname;
  document.title = `${view.title} · Sinope`;
  byId("submit-link").hidden = view.read_only;
  byId("read-only").hidden = !view.read_only;
  return true;
}

// Shows the page that the address names. A change of the query alone keeps the focus and the scroll.
async function open({ moved = true } = {}) {
  const address = location.pathname + location.search;
  for (const link of document.querySelectorAll("nav a[data-covers]")) {
    link.ariaCurrent = new RegExp(link.dataset.covers).test(location.pathname) ? "page" : null;
  }
  if (shownPath === location.pathname) return byId("job-form") || page.moveTo(address);
  page?.stop();
  main.classList.add("loading");
  shownPath = undefined;
  let first = true;
  page = new Live(main, address, (view) => {
    const replaces = receive(view);
    if (replaces && first) {
      first = false;
      main.replaceChildren();
      if (moved) main.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    return replaces;
  });
  await page.refresh();
}

async function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  await open();
  byId(location.hash.slice(1))?.scrollIntoView();
}

async function act(button) {
  const { act: address, confirm: question } = button.dataset;
  if (question && !(await confirmed(question, button.textContent))) return;
  const outcome = await ask("/act" + address, { method: "POST" });
  toast(outcome.error ?? outcome.message, Boolean(outcome.error));
  await page.refresh();
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  if (root.dataset.theme === system) localStorage.removeItem("theme");
  else localStorage.setItem("theme", root.dataset.theme);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-act]");
  if (button) return act(button);
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const address = link.getAttribute("href");
  if (link.classList.contains("picture")) showPicture(link);
  else if (address.startsWith("#")) byId(address.slice(1)).focus();
  else if (address.startsWith("/files/")) return;
  else go(address);
  event.preventDefault();
});

document.addEventListener("input", ({ target }) => {
  if (target.type !== "search") return;
  const query = new URLSearchParams(location.search);
  query.set("q", target.value);
  query.delete("page");
  go(`?${query}`, { replace: true });
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const { jump } = event.target.dataset;
  if (jump) go(jump + event.target.elements.task.valueAsNumber);
});

// The form is left alone, since to load it again would empty it.
document.addEventListener("visibilitychange", () => document.hidden || byId("job-form") || page.refresh());
addEventListener("popstate", () => {
  takeKey();
  open();
});
main.addEventListener("patched", () => byId("job-form") && setUpForm(byId("job-form"), go));
byId("theme").addEventListener("click", switchTheme);
takeKey();
open({ moved: false });
