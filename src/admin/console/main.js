/** The frame: navigation, the broker's health, the login and the theme. */

import { call, hasStatus, isLoggedIn, logIn, logOut, session } from "./api.js";
import { bridges, newBridge } from "./bridges.js";
import { button, clearToast } from "./button.js";
import { cameras, newCamera } from "./cameras.js";
import { cluster } from "./cluster.js";
import { corba } from "./corba.js";
import { deadLetters } from "./dead_letters.js";
import { consumers, handlers } from "./declared.js";
import { closeDialogs } from "./dialog.js";
import { byId, element, update } from "./dom.js";
import { Form, field, forgetDrafts, submitRow } from "./form.js";
import { sentence } from "./format.js";
import { history } from "./history.js";
import { links, newLink } from "./links.js";
import { monitor } from "./monitor.js";
import { newSubscription } from "./new_subscription.js";
import { overview } from "./overview.js";
import { publish } from "./publish.js";
import { publishers, pullPoints } from "./resources.js";
import { Screen } from "./screen.js";
import { subscriptions } from "./subscriptions.js";
import { tail } from "./tail.js";
import { topics } from "./topics.js";
import { types } from "./types.js";
import { badge, card, heading, muted, notice } from "./widgets.js";

const THEMES = ["system", "light", "dark"];
const ROUTING_PROBLEM =
  "Several nodes answer in turn, so counts jump and the live tail fails. " +
  "Give /api/ sticky routing at the load balancer, or open one node's own address.";

/** @type {import("./screen.js").Entry[]} One that is `under` another is not in the menu. */
const VIEWS = [
  { name: "overview", title: "Overview", make: overview },
  { name: "topics", title: "Topics", make: topics, group: "Messages" },
  { name: "tail", title: "Live tail", make: tail },
  { name: "history", title: "History", make: history },
  { name: "publish", title: "Publish", make: publish },
  { name: "types", title: "Types", make: types },
  { name: "subscriptions", title: "Subscriptions", make: subscriptions, group: "Delivery" },
  { name: "new-subscription", title: "New subscription", make: newSubscription, under: "subscriptions" },
  { name: "pull-points", title: "Pull points", make: pullPoints },
  { name: "consumers", title: "Declared consumers", make: consumers },
  { name: "handlers", title: "Handlers", make: handlers },
  { name: "dead-letters", title: "Dead letters", make: deadLetters },
  { name: "publishers", title: "Publishers", make: publishers, group: "Network" },
  { name: "links", title: "Links", make: links },
  { name: "new-link", title: "Add a link", make: newLink, under: "links" },
  { name: "bridges", title: "Bridges", make: bridges },
  { name: "new-bridge", title: "Add a bridge", make: newBridge, under: "bridges" },
  { name: "cameras", title: "Cameras", make: cameras },
  { name: "new-camera", title: "Add a camera", make: newCamera, under: "cameras" },
  { name: "corba", title: "CORBA", make: corba },
  { name: "cluster", title: "Cluster", make: cluster },
];

/** @type {Screen | undefined} None while the login form is shown. */
let screen;

/** @param {string} [current] */
function showNavigation(current) {
  const entries = VIEWS.filter(({ under }) => !under).flatMap(({ name, title, group }) => [
    group && element("small", {}, group),
    element("a", { href: `#/${name}`, "aria-current": name === current && "page" }, title),
  ]);
  update(byId("navigation"), entries);
}

/** @param {boolean} open Only a narrow window has a menu that closes. */
const showMenu = (open) => byId("menu").setAttribute("aria-expanded", String(open));

function findProblem() {
  const { status, failure, isSilent, nodesAlternate } = monitor;
  if (failure) return sentence(failure) + (isSilent && status ? " What is shown may be out of date." : "");
  if (screen?.failure) return sentence(screen.failure);
  return status?.problem ?? status?.damage ?? (status && nodesAlternate ? ROUTING_PROBLEM : null);
}

function showStatus() {
  const { status, failure } = monitor;
  const problem = findProblem();
  const health = failure ? "no answer" : status && (status.healthy ? "healthy" : "not healthy");
  document.title = [screen?.entry.title, status?.name, "wsnd"].filter(Boolean).join(" · ");
  byId("view").classList.toggle("stale", Boolean(failure));
  byId("problem").hidden = !problem;
  update(byId("problem"), problem);
  update(byId("broker-name"), status?.name);
  update(byId("health"), health && badge(health));
  update(
    byId("session"),
    status?.user && muted(`${status.user} `),
    isLoggedIn() && button("Log out", leave, { class: "plain" }),
  );
}

function closeScreen() {
  screen?.close();
  screen = undefined;
  closeDialogs();
  showMenu(false);
}

function navigate() {
  closeScreen();
  screen = new Screen(VIEWS, showStatus);
  showNavigation(screen.entry.under ?? screen.entry.name);
  showStatus();
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function begin() {
  monitor.start();
  navigate();
}

function leave() {
  showLogin("");
  forgetDrafts();
}

/** @param {string} problem */
function showLogin(problem) {
  const fields = [
    field("User", "user", { class: null, autocomplete: "username", required: "" }),
    field("Password", "password", { class: null, type: "password", autocomplete: "current-password" }),
  ];
  /** @param {Record<string, string>} values */
  async function submit({ user, password }) {
    logIn(user, password);
    await call("GET", "status").catch((error) => {
      logOut();
      login.control("password").value = "";
      login.control("password").focus();
      throw error;
    });
    begin();
    return null;
  }
  const login = new Form(submit, [fields, submitRow("Log in")], { keepsDraft: false });
  closeScreen();
  logOut();
  monitor.stop();
  clearToast();
  showStatus();
  login.show(problem && notice("bad", problem));
  byId("view").replaceChildren(
    heading("Log in", "The console needs a user with the admin role."),
    element("div", { class: "login" }, card("", login.element)),
  );
  fields[0].focus();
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

monitor.addEventListener("checked", () => {
  if (hasStatus(monitor.failure, 403)) return showLogin(sentence(monitor.failure));
  showStatus();
  screen?.tick();
});
session.addEventListener(
  "refused",
  (event) => screen && showLogin(/** @type {CustomEvent} */ (event).detail),
);
addEventListener("hashchange", () => screen && navigate());
addEventListener("pagehide", () => screen?.close());
addEventListener("pageshow", (event) => event.persisted && screen && navigate());
addEventListener("keydown", searchOnSlash);
document.addEventListener("visibilitychange", () => screen?.tick());
byId("skip").addEventListener("click", () => byId("view").focus());
byId("menu").addEventListener("click", () => showMenu(byId("menu").getAttribute("aria-expanded") !== "true"));
byId("navigation").addEventListener("click", () => showMenu(false));
byId("theme").addEventListener("click", nextTheme);
showTheme(localStorage.getItem("wsnd-theme") ?? THEMES[0]);
begin();
