/** Asks the broker how it stands, again and again, whatever the open view is waiting for. */

import { call, hasStatus } from "./api.js";

/** @import { Json } from "./api.js" */

const PAUSE = 2000;
const PATIENCE = 4000;
const ANSWERERS_KEPT = 8;

/** Has an event "checked" after each question. */
class Monitor extends EventTarget {
  /** @type {Json | undefined} The newest, which is old while there is a `failure`. */
  status;
  /** @type {unknown} */
  failure;
  /** @type {string[]} The processes that gave the last statuses, each known by when it started. */
  #answerers = [];
  #running = new AbortController();

  get isSilent() {
    return hasStatus(this.failure, 0);
  }

  /** After a restart or a failover the old process never answers again. */
  get nodesAlternate() {
    const turns = this.#answerers.filter((node, place) => node !== this.#answerers[place - 1]);
    return turns.length - new Set(turns).size >= 2;
  }

  async start() {
    this.stop();
    const { signal } = (this.#running = new AbortController());
    while (!signal.aborted) {
      await this.#check(signal);
      await new Promise((resolve) => setTimeout(resolve, PAUSE));
    }
  }

  stop() {
    this.#running.abort();
    this.status = this.failure = undefined;
  }

  /** @param {AbortSignal} signal */
  async #check(signal) {
    try {
      const status = await call("GET", "status", {}, AbortSignal.timeout(PATIENCE));
      if (signal.aborted) return;
      this.#answerers = [...this.#answerers, status.started].slice(-ANSWERERS_KEPT);
      this.status = status;
      this.failure = undefined;
    } catch (error) {
      if (signal.aborted) return;
      this.failure = error;
    }
    this.dispatchEvent(new Event("checked"));
  }
}

export const monitor = new Monitor();
