// Elements and numbers. Users' text enters the page only as text nodes or canvas text.

const INK = "#1b2430";
const MUTED = "#5d6877";
const FONT = getComputedStyle(document.body).fontFamily;

const byId = (id) => document.getElementById(id);
const range = (start, stop) => Array.from({ length: stop - start }, (_, index) => start + index);
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));
const entry = (map, key, make) => map.get(key) ?? map.set(key, make()).get(key);

function element(tag, { style, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);
const option = (text, value) => element("option", { value }, text);

const WHOLE = new Intl.NumberFormat("en");
const FIXED = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const number = (value) =>
  Math.abs(value) < 100 ? SHORT.format(value) : WHOLE.format(Math.round(value));
const counted = (count, noun) => `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
const ms = (value) => `${(value < 1 ? SHORT : FIXED).format(value)} ms`;
const mb = (value) => `${number(value)} MB`;

function bytes(value) {
  const power = clamp(Math.floor(Math.log2(value) / 10), 0, 4);
  return `${number(value / 1024 ** power)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
}

/** Return `text`, less as much of its middle as it takes to fit the context's font in `width`. */
function fitted(context, text, width) {
  if (context.measureText(text).width <= width) return text;
  const letters = [...text];
  for (let keep = Math.min(letters.length - 1, 48); keep > 1; keep--) {
    const head = text.includes("/") ? 0 : Math.floor(keep / 3); // The end of a path says most.
    const short = `${letters.slice(0, head).join("")}…${letters.slice(head - keep).join("")}`;
    if (context.measureText(short).width <= width) return short;
  }
  return "…";
}

/** Show elements beside the pointer, or hide the tooltip if there are none. */
function showTip(content, pointer) {
  const tip = byId("tip");
  tip.hidden = !content;
  if (!content) return;
  tip.replaceChildren(...content);
  const beside = (at, size, room) => Math.max(0, at + 16 + size < room ? at + 16 : at - 12 - size);
  tip.style.left = `${beside(pointer.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(pointer.clientY, tip.offsetHeight, innerHeight)}px`;
}
