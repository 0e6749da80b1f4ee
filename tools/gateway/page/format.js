// Numbers in words.

const SHORT = new Intl.NumberFormat("en", {maximumSignificantDigits: 3});

/** @param {number} value */
export const count = (value) => value.toLocaleString("en", {maximumFractionDigits: 0});

/** @param {number} share from 0 to 1 */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} perSecond */
export const rate = (perSecond) => perSecond < 100 ? SHORT.format(perSecond) : count(perSecond);

/**
 * @param {number} value
 * @param {[name: string, size: number][]} units from the smallest
 */
function inUnits(value, units) {
    const [name, size] = units.filter(([, least]) => value >= least).pop() ?? units[0];
    return `${rate(value / size)}\u00a0${name}`;
}

/** @param {number} value */
export const bytes = (value) =>
    inUnits(value, ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [name, 1024 ** power]));

/** @param {number} value */
export const seconds = (value) => value === 0 ? "0\u00a0s" :
    inUnits(value, [["µs", 1e-6], ["ms", 1e-3], ["s", 1], ["min", 60], ["h", 3600], ["d", 86400]]);

/** @param {number[]} values */
export const sum = (values) => values.reduce((a, b) => a + b, 0);
