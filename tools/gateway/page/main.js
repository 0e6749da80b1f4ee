// Signing in, and asking again and again. Each GPU is asked by itself, so that one which stands
// still holds up no other.
import {askHost, askPlugins, askStatus, askTasks, token, Unauthorized} from "./api.js";
import {fill, find} from "./dom.js";
import {Gpu, INTERVAL_MS} from "./gpu.js";
import {drawPanels, gpuCard} from "./panels.js";
import {drawTimeline} from "./timeline.js";

/** GPUs and plugins change seldom, and are asked for once in this many turns. */
const SLOW_TURNS = 6;

/** All that one token has been shown. It is dropped as a whole. */
class Watch {
    constructor() {
        /** @type {import("./api.js").Host | undefined} */
        this.host = undefined;
        /** @type {Gpu[]} */
        this.gpus = [];
        this.trouble = "";
        this.isAsked = false;
        this.turns = 0;
    }

    /** @returns {Gpu | undefined} */
    get chosen() {
        return this.gpus.find((gpu) => location.hash === `#${gpu.number}`) ??
            this.gpus.find((gpu) => gpu.number === this.host?.served);
    }

    /**
     * Unless the subject's last question is still open.
     * @param {{isAsked: boolean, trouble: string}} subject
     * @param {() => Promise<void>} question
     */
    async ask(subject, question) {
        if (subject.isAsked)
            return;
        subject.isAsked = true;
        try {
            await question();
            subject.trouble = "";
        } catch (error) {
            subject.trouble = /** @type {Error} */ (error).message;
            if (error instanceof Unauthorized && this === watch)
                signOut(token.get() === null ? "" : "The gateway does not know that token.");
        }
        subject.isAsked = false;
        if (this === watch)
            drawSoon();
    }

    async refreshHost() {
        this.host = await askHost();
        this.gpus = this.host.gpus.map((number) =>
            this.gpus.find((gpu) => gpu.number === number) ?? new Gpu(number));
    }

    /**
     * @param {Gpu} gpu
     * @param {boolean} isSlowTurn
     */
    async refreshGpu(gpu, isSlowTurn) {
        gpu.record(await askStatus(gpu.number), performance.now());
        const isChosen = gpu === this.chosen;
        gpu.tasks = isChosen ? await askTasks(gpu.number) : undefined;
        if (isChosen && (isSlowTurn || !gpu.plugins))
            gpu.plugins = (await askPlugins(gpu.number)).plugins;
    }

    async turn() {
        const isSlowTurn = this.turns++ % SLOW_TURNS === 0;
        if (isSlowTurn || this.trouble)
            await this.ask(this, () => this.refreshHost());
        for (const gpu of this === watch ? this.gpus : [])
            this.ask(gpu, () => this.refreshGpu(gpu, isSlowTurn));
    }
}

/** @type {Watch | undefined} */
let watch = new Watch();
let frame = 0;

/** @param {string} text */
function showTrouble(text) {
    find("trouble").hidden = !text;
    fill(find("trouble"), text);
}

/** @param {Watch} shown */
function draw({host, gpus, chosen, trouble}) {
    const cause = trouble || chosen?.trouble, status = chosen?.status;
    showTrouble(cause ? `No news: ${cause}. The page keeps trying.` : "");
    find("watch").hidden = !host;
    find("sign-out").hidden = token.get() === null;
    find("detail").hidden = !status;
    find("detail").classList.toggle("stale", Boolean(cause));
    if (!host)
        return;
    fill(find("viewer"), host.admin ? `${host.tenant} (admin)` : host.tenant);
    fill(find("gpus"), ...gpus.map((gpu) =>
        gpuCard(gpu, gpu === chosen, gpus.length > 1 && gpu.number === host.served)));
    if (chosen && status) {
        drawPanels(chosen, status, host.admin);
        drawTimeline(chosen, status, performance.now());
    }
}

function drawSoon() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => watch && draw(watch));
}

/**
 * Nothing that the token was shown stays in the page.
 * @param {string} reason
 */
function signOut(reason) {
    watch = undefined;
    token.forget();
    for (const part of document.querySelectorAll("#viewer, #gpus, #detail [id]"))
        part.replaceChildren();
    showTrouble(reason);
    find("watch").hidden = find("sign-out").hidden = true;
    find("sign-in").hidden = false;
    find("token").focus();
}

/** @param {Event} event */
function signIn(event) {
    const field = /** @type {HTMLInputElement} */ (find("token"));
    event.preventDefault();
    token.set(field.value.trim());
    field.value = "";
    find("sign-in").hidden = true;
    watch = new Watch();
    watch.turn();
}

document.title = `manycore on ${location.hostname}`;
find("sign-in").addEventListener("submit", signIn);
find("sign-out").addEventListener("click", () => signOut(""));
addEventListener("resize", drawSoon);
addEventListener("hashchange", drawSoon);
// A tab that nobody sees costs the daemons nothing.
setInterval(() => document.hidden || watch?.turn(), INTERVAL_MS);
watch.turn();
