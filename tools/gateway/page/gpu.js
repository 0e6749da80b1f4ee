// What is known of one GPU. The daemon keeps no timeline, so the page remembers its statuses.

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {{from_ms: number, to_ms: number, status: Status}} Sample
 */

export const SPAN_MS = 60000;
export const INTERVAL_MS = 500;

/** A status stands for no more of the past than this. A longer silence leaves a gap. */
const REACH_MS = 2500;
const RATE_MS = 2000;

export class Gpu {
    /** @param {number} number */
    constructor(number) {
        this.number = number;
        /** @type {Sample[]} */
        this.samples = [];
        /** @type {import("./api.js").Tasks | undefined} */
        this.tasks = undefined;
        /** @type {import("./api.js").Plugin[] | undefined} */
        this.plugins = undefined;
        this.trouble = "";
        this.isAsked = false;
    }

    /** @returns {Status | undefined} */
    get status() {
        return this.samples.at(-1)?.status;
    }

    /**
     * @param {Status} status
     * @param {number} now_ms
     */
    record(status, now_ms) {
        const last_ms = this.samples.at(-1)?.to_ms ?? -Infinity;
        const from_ms = now_ms - last_ms > REACH_MS ? now_ms - INTERVAL_MS : last_ms;
        this.samples = this.samples.filter((sample) => sample.to_ms > now_ms - SPAN_MS);
        this.samples.push({from_ms, to_ms: now_ms, status});
    }

    /**
     * How much a counter has grown over the last seconds, within one run of the daemon.
     * @param {(status: Status) => number} counter
     */
    growth(counter) {
        const last = this.samples.at(-1);
        const first = last && this.samples.find(({to_ms, status}) =>
            to_ms >= last.from_ms - RATE_MS && status.pid === last.status.pid &&
            status.uptime_s <= last.status.uptime_s);
        return first && last ? counter(last.status) - counter(first.status) : 0;
    }
}
