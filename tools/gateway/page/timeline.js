// A track for the mode and for each slot. The present is at the right, and the past moves left.
import {fill, find, make} from "./dom.js";
import {percent} from "./format.js";
import {SPAN_MS} from "./gpu.js";

/**
 * @typedef {import("./api.js").Status} Status
 * @typedef {import("./api.js").Slot} Slot
 * @typedef {(color: string, from_ms: number, to_ms: number, height: number) => void} Paint
 */

const COLORS = ["single", "multi", "stream", "valid", "occupied", "forced"];
const FORCED = ["stop", "kill", "crash"];

/**
 * @param {string} classes
 * @param {import("./dom.js").Content[]} cells
 */
function row(classes, ...cells) {
    const role = classes === "axis" ? "columnheader" : "cell";
    const element = make("div", classes, ...cells.map((cell) => make("span", "", cell)));
    element.setAttribute("role", "row");
    for (const cell of element.children)
        cell.setAttribute("role", role);
    return element;
}

/** @param {Slot} slot */
function workOf(slot) {
    if (!slot.busy)
        return slot.reserved ? "(reserved)" : "";
    return slot.function ?? "(another's)";
}

/** @param {Status} status */
function fillRows(status) {
    const track = () => make("div", "track");
    const marks = [1, 0.75, 0.5, 0.25].map((share) => `−${share * SPAN_MS / 1000} s`);
    const axis = make("div", "marks", ...marks.map((text) => make("span", "", text)));
    fill(find("timeline"),
        row("axis", "#", "on", axis, "now", "task", "user"),
        row("modes", "mode", "", track(), "", status.mode, ""),
        ...status.slots.map((slot, number) =>
            row(slot.valid ? "slot" : "slot off", String(number), slot.valid ? "1" : "0", track(),
                percent(slot.occupancy), workOf(slot), slot.user ?? "")));
}

/**
 * One canvas lies over all tracks. This clears it, and gives a way to paint each of them.
 * @param {number} now_ms
 * @returns {Paint[]}
 */
function prepareTracks(now_ms) {
    const canvas = /** @type {HTMLCanvasElement} */ (find("tracks"));
    const whole = canvas.getBoundingClientRect(), style = getComputedStyle(canvas);
    const colors = new Map(COLORS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const dots = (/** @type {number} */ length) => Math.round(length * devicePixelRatio);
    canvas.width = dots(whole.width);
    canvas.height = dots(whole.height);
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    return [...find("timeline").querySelectorAll(".track")].map((track) => {
        const box = track.getBoundingClientRect();
        const place = (/** @type {number} */ time_ms) =>
            dots(box.right - whole.left - box.width * Math.min((now_ms - time_ms) / SPAN_MS, 1));
        return (color, from_ms, to_ms, height) => {
            const width = place(to_ms) - place(from_ms) || dots(2);
            pen.fillStyle = colors.get(color) ?? "transparent";
            pen.fillRect(place(to_ms), dots(box.bottom - whole.top), -width,
                -Math.ceil(dots(box.height) * height));
        };
    });
}

/**
 * @param {import("./gpu.js").Gpu} gpu
 * @param {Status} latest
 * @param {number} now_ms
 */
export function drawTimeline(gpu, latest, now_ms) {
    fillRows(latest);
    const [paintMode, ...paintSlots] = prepareTracks(now_ms);
    const samples = gpu.samples.filter(({to_ms}) => to_ms > now_ms - SPAN_MS);
    for (const {from_ms, to_ms, status} of samples) {
        paintMode(status.mode, from_ms, to_ms, 0.6);
        status.slots.slice(0, paintSlots.length).forEach((slot, number) => {
            paintSlots[number]("valid", from_ms, to_ms, Number(slot.valid));
            paintSlots[number]("occupied", from_ms, to_ms, slot.occupancy);
        });
    }
    for (const {from_ms, to_ms, status} of samples) {
        for (const {kind, age_s} of status.events) {
            const time_ms = to_ms - 1000 * age_s;
            if (FORCED.includes(kind) && time_ms >= Math.max(from_ms, now_ms - SPAN_MS))
                paintMode("forced", time_ms, time_ms, 1);
        }
    }
}
