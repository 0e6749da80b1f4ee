// All that the page shows of the latest status, but the timeline.
import {bar, fill, fillTable, find, make} from "./dom.js";
import {bytes, count, percent, rate, seconds, sum} from "./format.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Task} Task
 * @typedef {import("./dom.js").Content} Content
 * @typedef {import("./gpu.js").Gpu} Gpu
 * @typedef {[name: string, size_bytes: number]} Holding
 */

const PRIORITIES = ["urgent", "high", "normal", "low"];
const TASKS_SHOWN = 50;
const HUES = 5;

/** The daemon's own words for modes, priorities, states and events each have a colour. */
const tag = (/** @type {string} */ word) => make("span", `tag ${word}`, word);
const aside = (/** @type {string} */ text) => make("small", "", text);
const both = (/** @type {Content[]} */ ...content) => make("span", "", ...content);

/** @param {Status} status */
const occupancyOf = (status) =>
    sum(status.slots.map((slot) => slot.occupancy)) / status.slots.length;

/** @param {Status} status */
const waitingIn = (status) => sum(Object.values(status.waiting));

/**
 * @param {Gpu} gpu
 * @param {boolean} isChosen
 * @param {boolean} isServed it gets the gateway's work, and others do not
 */
export function gpuCard(gpu, isChosen, isServed) {
    const status = gpu.trouble ? undefined : gpu.status;
    const name = make("strong", "", `GPU ${gpu.number}`, aside(isServed ? " this gateway's" : ""));
    const card = make("a", "card", name);
    card.href = `#${gpu.number}`;
    card.setAttribute("aria-current", String(isChosen));
    if (!status) {
        card.append(gpu.trouble ? make("span", "tag crash", "no answer") : aside("asking…"));
        return card;
    }
    const busy = status.slots.filter((slot) => slot.busy).length;
    card.append(tag(status.state === "ready" ? status.mode : status.state),
        aside(`${status.backend}: ${status.device}`), bar(["occupied", occupancyOf(status)]),
        aside(`${busy} of ${status.slots.length} slots busy, ${count(waitingIn(status))} waiting`));
    return card;
}

/**
 * @param {Gpu} gpu
 * @param {Status} status
 */
function drawFigures(gpu, status) {
    const span_s = gpu.growth((each) => each.uptime_s);
    const ended = gpu.growth((each) => each.latency.count);
    const perSecond = (/** @type {(status: Status) => number} */ counter) =>
        span_s ? rate(gpu.growth(counter) / span_s) : "–";
    /** @type {[string, Content][]} */
    const figures = [
        ["Mode", make("span", status.mode, status.mode)],
        ["Occupancy", percent(occupancyOf(status))],
        ["Tasks a second", perSecond((each) => each.tasks.ok + each.tasks.failed)],
        ["Batches a second", perSecond((each) => each.tasks.batches)],
        ["Mean latency", ended ? seconds(gpu.growth((each) => each.latency.sum_s) / ended) : "–"],
        [`Up, version ${status.version}`, seconds(status.uptime_s)],
    ];
    fill(find("figures"), ...figures.map(([name, value]) =>
        make("div", "card", make("dt", "", name), make("dd", "", value))));
}

/**
 * @param {string} id
 * @param {Task[]} tasks
 * @param {[heading: string, classes: string, cell: (task: Task) => Content]} last column
 * @param {string} note
 */
function drawTasks(id, tasks, last, note) {
    const more = tasks.length - TASKS_SHOWN;
    fillTable(id, tasks.slice(0, TASKS_SHOWN), [
        ["Task", "", (task) => both(task.function, aside(task.id))],
        ["User", "", (task) => both(task.user, aside(task.tenant))],
        ["Priority", "tight", (task) => both(tag(task.priority), aside(task.mode))],
        ["Age", "number spare", (task) => seconds(task.age_ms / 1000)],
        last,
    ], more > 0 ? `Only the first ${TASKS_SHOWN} are listed.` : note);
}

/** @param {Task} task */
function progressOf(task) {
    return task.done === undefined ? task.state :
        both(bar(["occupied", task.done]), aside(`${percent(task.done)} ${task.progress}`));
}

/**
 * @param {Status} status
 * @param {import("./api.js").Tasks | undefined} listing
 * @param {boolean} isAdmin
 */
function drawQueues(status, listing, isAdmin) {
    fill(find("queues"), ...PRIORITIES.map((name) => make("span",
        status.waiting[name] ? `tag ${name}` : "tag", `${count(status.waiting[name])} ${name}`)));
    const tasks = listing?.tasks ?? [];
    const waiting = tasks.filter((task) => task.state === "waiting");
    const running = tasks.filter((task) => task.state !== "waiting");
    fill(find("held"), `${count(running.length)} listed`);
    const cut = listing && listing.total > tasks.length &&
        `The daemon lists ${count(tasks.length)} of ${count(listing.total)} tasks.`;
    const none = !listing ? "asking…" : isAdmin ? "None that you may see." : "None of yours.";
    drawTasks("waiting", waiting, ["Waits for", "", (task) => task.waits_for ?? ""],
        cut || (waiting.length ? "" : waitingIn(status) ? none : "Nothing waits."));
    drawTasks("running", running, ["State", "", progressOf], running.length ? "" :
        status.slots.some((slot) => slot.busy) ? none : "Nothing runs.");
}

/**
 * @param {Content} title
 * @param {string} summary
 * @param {number} size_bytes
 * @param {Holding[]} holdings
 * @param {Content[]} notes
 */
function store(title, summary, size_bytes, holdings, ...notes) {
    const hue = (/** @type {number} */ index) => `hue${index % HUES}`;
    return make("div", "store",
        make("h3", "", title, aside(summary)),
        bar(...holdings.map(([, held], index) =>
            /** @type {[string, number]} */ ([hue(index), held / size_bytes]))),
        make("p", "legend", ...holdings.map(([name, held], index) =>
            both(make("i", hue(index)), make("bdi", "", name), `:\u00a0${bytes(held)}`))),
        ...notes);
}

/** @param {Status} status */
function deviceStore({device_memory: memory, usage}) {
    const {used_bytes, total_bytes, resident_bytes, array_bytes} = memory;
    const owners = usage.users.filter((line) => line.array_bytes).map((line) =>
        both("arrays of ", make("bdi", "", line.user), `: ${bytes(line.array_bytes ?? 0)}`));
    return store("Device", `${bytes(used_bytes)} of ${bytes(total_bytes)}`, total_bytes, [
        ["tasks", used_bytes - resident_bytes - array_bytes],
        ["residents", resident_bytes],
        ["device arrays", array_bytes],
    ], make("p", "legend", ...owners));
}

/**
 * A tenant or a process may have many lists, which are added up.
 * @param {import("./api.js").Pool} pool
 */
function poolStore(pool) {
    /** @type {Map<string, number>} */
    const holders = new Map();
    for (const list of pool.lists.filter((each) => each.bytes)) {
        const name = list.tenant || `pid ${list.pid}`;
        holders.set(name, (holders.get(name) ?? 0) + list.bytes);
    }
    const rest = pool.leased_bytes - sum([...holders.values()]);
    /** @type {Holding[]} */
    const others = rest > 0 ? [["others", rest]] : [];
    return store(both("Pool of ", make("bdi", "", pool.user)),
        `${bytes(pool.leased_bytes)} of ${bytes(pool.size_bytes)}, ` +
            `may grow to ${bytes(pool.max_bytes)}`,
        pool.size_bytes, [...holders, ...others]);
}

/**
 * Each user is followed by their tenants. A tenant of the gateway sees only its own line.
 * @param {Status} status
 */
function drawUsage({usage: {users, tenants}}) {
    const most_s = sum((users.length ? users : tenants).map((line) => line.gpu_s));
    const lines = !users.length ? tenants : [...users].sort((a, b) => b.gpu_s - a.gpu_s)
        .flatMap((user) => [user, ...tenants.filter((line) => line.user === user.user)]);
    fillTable("usage", lines, [
        ["User", "", (line) => line.tenant ? make("bdi", "tenant", line.tenant) : line.user],
        ["Weight", "number spare", (line) => count(line.weight)],
        ["Tasks", "number", (line) => count(line.tasks)],
        ["Batches", "number spare", (line) => count(line.batches)],
        ["Failed", "number", (line) => count(line.failed)],
        ["GPU time", "number", (line) =>
            both(seconds(line.gpu_s), users.length ? bar(["occupied", line.gpu_s / most_s]) : "")],
    ], lines.length ? "" : "Nothing has run.");
}

/** @param {Status} status */
function drawEvents(status) {
    const {switches, handovers, stops, kills, crashes} = status;
    fill(find("counts"), ...Object.entries({switches, handovers, stops, kills, crashes})
        .map(([name, value]) => both(`${name} ${count(value)}`)));
    fillTable("events", [...status.events].reverse(), [
        ["Ago", "number", (event) => seconds(event.age_s)],
        ["Event", "tight", (event) => tag(event.kind)],
        ["Reason", "", (event) =>
            both(event.reason, aside(event.task === "0" ? "" : `task ${event.task}`))],
    ], status.events.length ? "" : "No switch or forced end yet.");
}

/** @param {import("./api.js").Plugin[] | undefined} plugins */
function drawPlugins(plugins) {
    fillTable("plugins", plugins ?? [], [
        ["Plugin", "", (plugin) =>
            both(plugin.name, aside(plugin.temporary ? "until a reload" : ""))],
        ["Version", "", (plugin) => both(plugin.version, aside(plugin.hash))],
        ["Functions", "number spare", ({functions}) => count(functions.length)],
        ["Calls", "number", ({functions}) => count(sum(functions.map((each) => each.calls)))],
        ["Crashes", "number", ({functions}) => count(sum(functions.map((each) => each.crashes)))],
    ], !plugins ? "asking…" : plugins.length ? "" : "None is loaded.");
}

/**
 * @param {Gpu} gpu
 * @param {Status} status its latest
 * @param {boolean} isAdmin
 */
export function drawPanels(gpu, status, isAdmin) {
    drawFigures(gpu, status);
    drawQueues(status, gpu.tasks, isAdmin);
    fill(find("memory"), deviceStore(status), ...status.pools.map(poolStore));
    drawUsage(status);
    drawEvents(status);
    drawPlugins(gpu.plugins);
}
