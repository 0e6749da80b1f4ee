// Building the page. A string only ever becomes a text node, whoever wrote it.

/** @typedef {Node | string} Content */

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function find(id) {
    const found = document.getElementById(id);
    if (!found)
        throw new Error(`the page has no #${id}`);
    return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Content[]} content
 */
export function make(tag, classes, ...content) {
    const element = document.createElement(tag);
    if (classes)
        element.className = classes;
    element.append(...content);
    return element;
}

/**
 * Give a node this content, but keep what is equal, so that a selection or a scrolled list stays.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function fill(parent, ...content) {
    content.forEach((item, index) => {
        const fresh = typeof item === "string" ? new Text(item) : item;
        const old = parent.childNodes[index];
        if (!old)
            parent.append(fresh);
        else if (old instanceof Element && old.cloneNode().isEqualNode(fresh.cloneNode()))
            fill(old, ...fresh.childNodes);
        else if (!old.isEqualNode(fresh))
            old.replaceWith(fresh);
    });
    while (parent.childNodes.length > content.length)
        parent.lastChild?.remove();
}

/**
 * @param {[classes: string, share: number][]} parts each from 0 to 1
 */
export function bar(...parts) {
    return make("span", "bar", ...parts.filter(([, share]) => share > 0).map(([classes, share]) => {
        const part = make("i", classes);
        part.style.width = `${(100 * Math.min(share, 1)).toFixed(1)}%`;
        return part;
    }));
}

/**
 * @template Row
 * @param {string} id of the table
 * @param {Row[]} rows
 * @param {[heading: string, classes: string, cell: (row: Row) => Content][]} columns
 * @param {string} note below the rows, or in their place
 */
export function fillTable(id, rows, columns, note) {
    const headings = make("tr", "", ...columns.map(([text, classes]) => make("th", classes, text)));
    const lines = rows.map((row) =>
        make("tr", "", ...columns.map(([, classes, cell]) => make("td", classes, cell(row)))));
    fill(find(id), make("caption", "", note), make("thead", "", rows.length ? headings : ""),
        make("tbody", "", ...lines));
}
