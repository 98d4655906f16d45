import { Bayeux } from "./bayeux.js";

const CHART_POINTS = 60;
const TRADES_SHOWN = 8;
const LOT = 100;
const QUIET_MILLISECONDS = 2500;
const ORDER_MILLISECONDS = 4000;

/** @type {Map<string, {card: HTMLElement, opening: number, prices: number[], quoted: number}>} */
const stocks = new Map();
/** The filter that the broker has taken. */
let applied = "";
let orderTimer = 0;

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
function find(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {string} selector of a template */
function copy(selector) {
  const template = /** @type {HTMLTemplateElement} */ (find(selector));
  return /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
}

/**
 * A SOAP event arrives as {xml: "…"}, and what another page published as its own JSON.
 * @param {any} data
 * @returns {Record<string, string>}
 */
function fieldsOf(data) {
  if (typeof data?.xml !== "string") return data ?? {};
  const root = new DOMParser().parseFromString(data.xml, "text/xml").documentElement;
  return Object.fromEntries([...root.children].map((child) => [child.localName, child.textContent ?? ""]));
}

/** In a corner of the window, since the table of trades may be out of view. @param {string} text */
function tellOfOrder(text, failed = false) {
  find("#order").textContent = text;
  find("#order").classList.toggle("failed", failed);
  clearTimeout(orderTimer);
  orderTimer = window.setTimeout(() => (find("#order").textContent = ""), ORDER_MILLISECONDS);
}

/** @param {string} symbol */
function buy(symbol) {
  bayeux.publish("/m/Orders", { symbol, quantity: LOT }).then(
    () => tellOfOrder(`Ordered ${LOT} ${symbol}.`),
    (error) => tellOfOrder(`The order for ${symbol} was not confirmed: ${error.message}.`, true),
  );
}

/**
 * @param {string} symbol
 * @param {number} opening
 */
function addStock(symbol, opening) {
  const card = copy("#stock");
  card.dataset.symbol = symbol;
  find("h3", card).textContent = symbol;
  find("button", card).setAttribute("aria-label", `Buy ${LOT} ${symbol}`);
  find("button", card).onclick = () => buy(symbol);
  const next = [...stocks.keys()].sort().find((other) => other > symbol);
  find("#stocks").insertBefore(card, stocks.get(next ?? "")?.card ?? null);
  const stock = { card, opening, prices: [opening], quoted: 0 };
  stocks.set(symbol, stock);
  return stock;
}

/**
 * @param {HTMLElement} card
 * @param {number[]} prices
 */
function drawChart(card, prices) {
  const low = Math.min(...prices);
  const range = Math.max(...prices) - low || 1;
  const points = prices.map((price, i) => `${(100 * i) / (prices.length - 1)},${36 - (32 * (price - low)) / range}`);
  find("polyline", card).setAttribute("points", points.join(" "));
  find("polygon", card).setAttribute("points", `0,40 ${points.join(" ")} 100,40`);
}

/** @param {unknown} data */
function showQuote(data) {
  const quote = fieldsOf(data);
  const price = Number(quote.price);
  if (!quote.symbol || !(price > 0)) return;
  const stock = stocks.get(quote.symbol) ?? addStock(quote.symbol, price);
  const { card, opening, prices } = stock;
  const change = (100 * (price - opening)) / opening;

  if (prices.push(price) > CHART_POINTS) prices.shift();
  stock.quoted = Date.now();
  card.classList.toggle("down", change < 0);
  find(".price", card).textContent = price.toFixed(2);
  find(".change", card).textContent = `${change < 0 ? "▼" : "▲"} ${Math.abs(change).toFixed(2)}%`;
  find(".spread", card).textContent = quote.bid ? `Bid ${quote.bid} · Ask ${quote.ask}` : "";
  drawChart(card, prices);
}

/** @param {unknown} data */
function showTrade(data) {
  const trade = fieldsOf(data);
  const row = copy("#trade");
  [new Date().toLocaleTimeString("en-GB"), trade.symbol, trade.quantity, trade.price].forEach(
    (text, i) => (row.children[i].textContent = text),
  );
  find("#trades").prepend(row);
  find("#trades").children[TRADES_SHOWN]?.remove();
}

/** The broker does the filtering, so a stock that fails just falls quiet. @param {string} constraint */
async function applyFilter(constraint) {
  try {
    await bayeux.subscribe("/m/Quotes/*", showQuote, constraint ? { constraint } : {});
    applied = constraint;
    find("#problem").textContent = "";
  } catch (error) {
    const instead = applied ? `The filter is still ${applied}` : "All quotes are shown.";
    find("#problem").textContent = `Refused: ${/** @type {Error} */ (error).message}. ${instead}`;
  }
}

function dimQuietStocks() {
  for (const { card, quoted } of stocks.values())
    card.classList.toggle("quiet", Date.now() - quoted > QUIET_MILLISECONDS);
}

const broker = new URLSearchParams(location.search).get("broker") ?? "http://127.0.0.1:8420";
const bayeux = new Bayeux(broker, (connected) => {
  const isBack = connected && !find("#status").matches(".live");
  if (isBack) tellOfOrder("");
  find("#status").textContent = connected ? "Live" : "Reconnecting";
  find("#status").classList.toggle("live", connected);
});

setInterval(dimQuietStocks, 250);
applyFilter("");
bayeux.subscribe("/m/Trades", showTrade).catch((error) => (find("#trades").textContent = error.message));
find("form").onsubmit = (event) => {
  event.preventDefault();
  applyFilter(/** @type {HTMLInputElement} */ (find("#constraint")).value.trim());
};
