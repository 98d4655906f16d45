// A small Bayeux client on a WebSocket, with CometD's acknowledgement extension. The npm packages cometd and
// faye do the same and more; this one keeps the sample free of downloads.

/**
 * @typedef {object} Message
 * @property {string} channel
 * @property {string} [id]
 * @property {string} [clientId]
 * @property {boolean} [successful]
 * @property {string} [error]
 * @property {any} [data]
 * @property {{ack?: number, detail?: string}} [ext]
 */

const RETRY_MILLISECONDS = 1000;

/** The connection failed, which says nothing of the request. */
class Unreachable extends Error {}

export class Bayeux {
  #url;
  #onStatus;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {string | undefined} */
  #clientId;
  #lastId = 0;
  #lastBatch = 0;
  /** @type {Map<string, (reply: Message) => void>} */
  #awaited = new Map();
  /** @type {Map<string, {listener: (data: any) => void, ext: object}>} */
  #subscriptions = new Map();
  /** @type {(() => Promise<void>)[]} Subscribes that have yet to be answered, in order. */
  #requests = [];
  #connected = false;
  #asking = false;

  /**
   * @param {string} url the broker's base address
   * @param {(connected: boolean) => void} onStatus
   */
  constructor(url, onStatus) {
    this.#url = `${url.replace(/^http/, "ws")}/cometd`;
    this.#onStatus = onStatus;
    this.#open();
  }

  /**
   * Subscribes, or changes the filter of a subscription. It waits for a connection, and settles with the
   * broker's answer. After a refusal the subscription is as it was.
   * @param {string} channel may end in "/*"
   * @param {(data: any) => void} listener
   * @param {object} ext a filter, such as {constraint: "$.price > 80"}
   * @returns {Promise<void>}
   */
  subscribe(channel, listener, ext = {}) {
    return new Promise((resolve, reject) => {
      this.#requests.push(async () => {
        try {
          await this.#call("/meta/subscribe", { subscription: channel, ext });
          this.#subscriptions.set(channel, { listener, ext });
          resolve();
        } catch (error) {
          if (error instanceof Unreachable) throw error;
          reject(error);
        }
      });
      this.#sendRequests();
    });
  }

  /**
   * Resolves once the broker has stored the message.
   * @param {string} channel
   * @param {unknown} data
   */
  async publish(channel, data) {
    await this.#call(channel, { data });
  }

  /** One that is cut off stays first in line, for the next connection. */
  async #sendRequests() {
    if (this.#asking || !this.#connected) return;
    this.#asking = true;
    try {
      for (; this.#requests.length > 0; this.#requests.shift()) await this.#requests[0]();
    } catch {
      this.#socket?.close();
    }
    this.#asking = false;
  }

  #open() {
    const socket = (this.#socket = new WebSocket(this.#url));
    socket.onopen = () => this.#converse().catch(() => socket.close());
    socket.onmessage = (event) => {
      for (const message of JSON.parse(event.data)) this.#receive(message);
    };
    socket.onclose = () => {
      for (const answer of this.#awaited.values()) answer({ channel: "" });
      this.#awaited.clear();
      this.#onStatus((this.#connected = false));
      setTimeout(() => this.#open(), RETRY_MILLISECONDS);
    };
  }

  /** A session outlives its socket, so a new socket just connects again and gets what was missed. */
  async #converse() {
    if (!this.#clientId) await this.#handshake();
    for (let advice = /** @type {object} */ ({ timeout: 0 }); ; advice = {}) {
      const ext = { ack: this.#lastBatch };
      const reply = await this.#call("/meta/connect", { connectionType: "websocket", advice, ext });
      this.#lastBatch = reply.ext?.ack ?? this.#lastBatch;
      this.#onStatus((this.#connected = true));
      this.#sendRequests();
    }
  }

  async #handshake() {
    const members = { version: "1.0", supportedConnectionTypes: ["websocket"], ext: { ack: true } };
    const { clientId } = await this.#call("/meta/handshake", members);
    for (const [subscription, { ext }] of this.#subscriptions)
      await this.#call("/meta/subscribe", { clientId, subscription, ext });
    this.#clientId = clientId;
    this.#lastBatch = 0;
  }

  /**
   * @param {string} channel
   * @param {object} members
   * @returns {Promise<Message>}
   */
  async #call(channel, members) {
    if (this.#socket?.readyState !== WebSocket.OPEN) throw new Unreachable("the broker cannot be reached");
    const id = String(++this.#lastId);
    this.#socket.send(JSON.stringify([{ channel, id, clientId: this.#clientId, ...members }]));
    /** @type {Message} */
    const reply = await new Promise((answer) => this.#awaited.set(id, answer));
    if (!reply.channel) throw new Unreachable("the connection was cut");
    if (reply.error?.startsWith("402:")) {
      this.#clientId = undefined;
      throw new Unreachable("the broker has ended the session");
    }
    if (!reply.successful) throw new Error(reply.ext?.detail ?? reply.error);
    return reply;
  }

  /** @param {Message} message */
  #receive(message) {
    if (message.data === undefined) {
      this.#awaited.get(message.id ?? "")?.(message);
      this.#awaited.delete(message.id ?? "");
      return;
    }
    const wildcard = message.channel.replace(/[^/]+$/, "*");
    (this.#subscriptions.get(message.channel) ?? this.#subscriptions.get(wildcard))?.listener(message.data);
  }
}
