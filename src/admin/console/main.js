/** The frame: navigation, the login, the theme, and refreshing the open view. */

import { ApiError, call, isLoggedIn, logIn, logOut } from "./api.js";
import { deadLetters } from "./dead_letters.js";
import { byId, element, update } from "./dom.js";
import { sentence } from "./format.js";
import { cameras, cluster, links } from "./network.js";
import { overview, record } from "./overview.js";
import { publish } from "./publish.js";
import { publishers, pullPoints, subscriptions } from "./subscriptions.js";
import { tail } from "./tail.js";
import { topics, types } from "./topics.js";
import { badge, button, card, field, form, heading, muted, submitButton } from "./widgets.js";

/** @import { Json } from "./api.js" */

/**
 * What a view is given. Its address is #/NAME/ID?QUERY.
 * @typedef {object} Context
 * @property {string} id
 * @property {URLSearchParams} query The view may change it; refresh() puts it in the address.
 * @property {Json} status The broker's newest.
 * @property {AbortSignal} signal Aborted when the view closes.
 * @property {() => void} refresh Asks for a refresh now.
 */
/** @typedef {{content: Element[], refresh?: () => Promise<void>}} View */
/** @typedef {(context: Context) => View} ViewMaker */

const REFRESH_PAUSE = 2000;
const ANSWERERS_KEPT = 6;
const THEMES = ["system", "light", "dark"];

/** @type {{name: string, title: string, make: ViewMaker, group?: string}[]} */
const VIEWS = [
  { name: "overview", title: "Overview", make: overview },
  { name: "topics", title: "Topics", make: topics, group: "Messages" },
  { name: "tail", title: "Live tail", make: tail },
  { name: "publish", title: "Publish", make: publish },
  { name: "types", title: "Types", make: types },
  { name: "subscriptions", title: "Subscriptions", make: subscriptions, group: "Consumers" },
  { name: "pull-points", title: "Pull points", make: pullPoints },
  { name: "dead-letters", title: "Dead letters", make: deadLetters },
  { name: "publishers", title: "Publishers", make: publishers, group: "Network" },
  { name: "links", title: "Links", make: links },
  { name: "cameras", title: "Cameras", make: cameras },
  { name: "cluster", title: "Cluster", make: cluster },
];

/** @type {string[]} The nodes that gave the last statuses, each known by when it started. */
let answerers = [];

/** The open view, which refreshes itself until it is closed. */
class Screen {
  #closing = new AbortController();
  #wake = () => {};
  #wanted = false;

  constructor() {
    const [, path, query] = /^#?\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
    const [name, id = ""] = path.split("/");
    this.path = path;
    this.entry = VIEWS.find((each) => each.name === name) ?? VIEWS[0];
    /** @type {Context} */
    this.context = {
      id,
      query: new URLSearchParams(query),
      status: {},
      signal: this.#closing.signal,
      refresh: () => this.#refreshNow(),
    };
    showNavigation(this.entry.name);
    this.#run();
  }

  close() {
    this.#closing.abort();
  }

  #refreshNow() {
    const { query, signal } = this.context;
    if (signal.aborted) return;
    history.replaceState(null, "", `#/${this.path}${query.size ? `?${query}` : ""}`);
    this.#wanted = true;
    this.#wake();
  }

  async #run() {
    const { context } = this;
    /** @type {View | undefined} */
    let view;
    while (!context.signal.aborted) {
      const began = performance.now();
      this.#wanted = false;
      try {
        context.status = await call("GET", "status");
        if (context.signal.aborted) return;
        showStatus(context.status, this.entry.title);
        view ??= this.#open();
        if (!document.hidden) await view.refresh?.();
        if (!context.signal.aborted) showProblem(context.status.problem ?? context.status.damage ?? routingProblem());
      } catch (error) {
        if (!context.signal.aborted) fail(error);
      }
      // A costly view rests for longer, so that an open console takes little of the broker's time.
      const pause = this.#wanted ? 0 : Math.max(REFRESH_PAUSE, 4 * (performance.now() - began));
      await new Promise((resolve) => {
        this.#wake = () => resolve(null);
        setTimeout(resolve, Math.min(pause, 10 * REFRESH_PAUSE));
      });
    }
  }

  #open() {
    const view = this.entry.make(this.context);
    byId("view").replaceChildren(...view.content);
    return view;
  }
}

/** @param {string} current */
function showNavigation(current) {
  const entries = VIEWS.flatMap(({ name, title, group }) => [
    group && element("small", {}, group),
    element("a", { href: `#/${name}`, "aria-current": name === current && "page" }, title),
  ]);
  update(byId("navigation"), entries);
}

/** @param {string | null} text */
function showProblem(text) {
  update(byId("problem"), text);
  byId("problem").hidden = !text;
}

/** One change of node is a restart or a failover. */
function routingProblem() {
  const changes = answerers.filter((node, place) => place > 0 && node !== answerers[place - 1]).length;
  if (changes < 3) return null;
  return (
    "Several nodes answer in turn, so counts jump and the live tail fails. " +
    "Give /api/ sticky routing at the load balancer, or open one node's own address."
  );
}

/** @param {Json} status @param {string} title */
function showStatus(status, title) {
  answerers = [...answerers, status.started].slice(-ANSWERERS_KEPT);
  record(status);
  document.title = `${title} · ${status.name} · wsnd`;
  update(byId("broker-name"), status.name);
  update(byId("health"), badge(status.healthy ? "healthy" : "not healthy"));
  update(
    byId("session"),
    status.user && muted(`${status.user} `),
    isLoggedIn() && button("Log out", () => showLogin(null), { class: "plain" }),
  );
}

/** @param {unknown} error */
function fail(error) {
  const status = error instanceof ApiError ? error.status : -1;
  if (status === 401 || status === 403)
    return showLogin(isLoggedIn() || status === 403 ? sentence(error) : null);
  if (status === 0) update(byId("health"), badge("no answer"));
  showProblem(sentence(error));
}

/** @param {string | null} problem */
function showLogin(problem) {
  /** @param {Record<string, string>} values */
  async function submit({ user, password }) {
    logIn(user.trim(), password);
    await call("GET", "status");
    navigate();
    return null;
  }
  const fields = [
    field("User", "user", { class: null, autocomplete: "username", required: "" }),
    field("Password", "password", { class: null, type: "password", autocomplete: "current-password" }),
  ];
  screen.close();
  logOut();
  showProblem(problem);
  update(byId("health"));
  update(byId("session"));
  byId("view").replaceChildren(
    heading("Log in", "The console needs a user with the admin role."),
    element(
      "div",
      { class: "login" },
      card("", form(submit, fields, element("div", {}, submitButton("Log in")))),
    ),
  );
  fields[0].focus();
}

function navigate() {
  screen.close();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  screen = new Screen();
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @param {string} theme */
function showTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = `Theme: ${theme}`;
}

function nextTheme() {
  const theme = THEMES[(THEMES.indexOf(document.documentElement.dataset.theme ?? "") + 1) % THEMES.length];
  showTheme(theme);
  localStorage.setItem("wsnd-theme", theme);
}

/** @param {KeyboardEvent} event */
function searchOnSlash(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
  if (!(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

let screen = new Screen();
addEventListener("hashchange", navigate);
addEventListener("keydown", searchOnSlash);
document.addEventListener("visibilitychange", () => screen.context.refresh());
byId("skip").addEventListener("click", () => byId("view").focus());
byId("theme").addEventListener("click", nextTheme);
showTheme(localStorage.getItem("wsnd-theme") ?? THEMES[0]);
