// The gateway's answers, as docs/json.md describes them, and the token that they need.

/**
 * @typedef {{gpus: number[], served: number, tenant: string, admin: boolean}} Host
 * @typedef {{valid: boolean, busy: boolean, reserved: boolean, occupancy: number,
 *     function?: string, user?: string}} Slot
 * @typedef {{pid: number, tenant: string, bytes: number}} List
 * @typedef {{user: string, size_bytes: number, max_bytes: number, leased_bytes: number,
 *     lists: List[]}} Pool
 * @typedef {{user: string, tenant?: string, weight: number, tasks: number, batches: number,
 *     failed: number, gpu_s: number, array_bytes?: number}} Usage
 * @typedef {{age_s: number, kind: string, task: string, reason: string}} Note
 * @typedef {{id: string, function: string, user: string, tenant: string, mode: string,
 *     priority: string, age_ms: number, state: string, waits_for?: string, done?: number,
 *     progress?: string}} Task
 * @typedef {{tasks: Task[], total: number}} Tasks
 * @typedef {{name: string, version: string, hash: string, temporary: boolean,
 *     functions: {name: string, calls: number, crashes: number}[]}} Plugin
 */

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {number} pid
 * @property {number} uptime_s
 * @property {string} backend
 * @property {string} device
 * @property {string} state
 * @property {string} mode
 * @property {number} switches
 * @property {number} handovers
 * @property {number} stops
 * @property {number} kills
 * @property {number} crashes
 * @property {Slot[]} slots
 * @property {Record<string, number>} waiting
 * @property {{ok: number, failed: number, batches: number}} tasks
 * @property {{count: number, sum_s: number}} latency
 * @property {{total_bytes: number, used_bytes: number, resident_bytes: number,
 *     array_bytes: number}} device_memory
 * @property {Pool[]} pools
 * @property {{users: Usage[], tenants: Usage[]}} usage
 * @property {Note[]} events
 */

/** Longer than the gateway takes to give a silent daemon up. */
const PATIENCE_MS = 15000;

export class Unauthorized extends Error {}

export const token = {
    get: () => sessionStorage.getItem("token"),
    set: (/** @type {string} */ text) => sessionStorage.setItem("token", text),
    forget: () => sessionStorage.removeItem("token"),
};

/**
 * Ids stay text, since they outgrow the 53 bits of a number.
 * @param {string} key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepIds(key, value, context) {
    return key === "id" || key === "task" ? context?.source ?? String(value) : value;
}

/**
 * The path is relative, so that a proxy may serve the gateway under a prefix.
 * @param {string} path
 * @returns {Promise<any>}
 */
async function ask(path) {
    const held = token.get();
    // A header could not carry other letters, and no token has them.
    if (held !== null && !/^[!-~]+$/.test(held))
        throw new Unauthorized();
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
    let answer, body;
    try {
        answer = await fetch(path, {
            headers: held === null ? {} : {Authorization: `Bearer ${held}`},
            signal: patience.signal,
        });
        body = JSON.parse(await answer.text(), keepIds);
    } catch {
        throw new Error("the gateway does not answer");
    } finally {
        clearTimeout(timer);
    }
    if (answer.status === 401)
        throw new Unauthorized();
    if (!answer.ok)
        throw new Error(body.message);
    return body;
}

/** @returns {Promise<Host>} */
export const askHost = () => ask("v1/gpus");

/** @type {(gpu: number) => Promise<Status>} */
export const askStatus = (gpu) => ask(`v1/gpus/${gpu}/status`);

/** @type {(gpu: number) => Promise<Tasks>} */
export const askTasks = (gpu) => ask(`v1/gpus/${gpu}/tasks`);

/** @type {(gpu: number) => Promise<{plugins: Plugin[]}>} */
export const askPlugins = (gpu) => ask(`v1/gpus/${gpu}/plugins`);
