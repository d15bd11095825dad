// @ts-check
// Makes the pages live: the timeline follows the store, panes swap in place, and keys work.
"use strict";

const root = document.documentElement;
const timeline = document.getElementById("timeline");
const pane = document.getElementById("pane");
/** @type {HTMLInputElement | null} */
const search = document.querySelector("#search input");
/** @type {Map<string, AbortController>} */
const requests = new Map();
let selected = timeline?.querySelector("[aria-current]")?.getAttribute("data-at");

/**
 * Fetches a piece of a page. It is null if that failed, or a later request for the same slot took its place.
 * @param {string} slot
 * @param {string} url
 * @returns {Promise<DocumentFragment | null>}
 */
async function part(slot, url) {
  const request = new AbortController();
  requests.get(slot)?.abort();
  requests.set(slot, request);
  try {
    const reply = await fetch(url, { headers: { "Backtrail-Part": "1" }, signal: request.signal });
    const template = document.createElement("template");
    template.innerHTML = await reply.text();
    return template.content;
  } catch {
    if (!request.signal.aborted) showOffline(true);
    return null;
  }
}

/** @param {boolean} isOffline */
function showOffline(isOffline) {
  document.getElementById("offline")?.toggleAttribute("hidden", !isOffline);
}

const relative = new Intl.RelativeTimeFormat(root.lang, { numeric: "auto", style: "narrow" });
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (Date.now() - moment.getTime()) / 1000;
    const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["second", Infinity];
    time.textContent = relative.format(-Math.floor(Math.max(seconds, 0) / length), unit);
    time.title ||= moment.toLocaleString(root.lang);
  }
}

const lazy = new IntersectionObserver((sightings) => {
  for (const { target, isIntersecting } of sightings) {
    if (isIntersecting && target instanceof HTMLAnchorElement) {
      lazy.unobserve(target);
      replace(target, target.dataset.more ?? target.href);
    }
  }
});

/** Brings what has just been put into the page to life. */
function settle() {
  showTimes();
  document.querySelectorAll("[data-lazy], [data-more]").forEach((link) => lazy.observe(link));
  for (const entry of timeline?.querySelectorAll("[data-at]") ?? []) {
    entry.ariaCurrent = entry.getAttribute("data-at") === selected ? "true" : null;
  }
}

/**
 * @param {Element} element
 * @param {string} url
 */
async function replace(element, url) {
  const content = await part(url, url);
  if (content) element.replaceWith(content);
  settle();
}

async function refreshTimeline() {
  if (!timeline) return;
  const rows = String(timeline.querySelectorAll(".step, .mark").length);
  const content = await part("timeline", `${timeline.dataset.source}?${new URLSearchParams({ q: search?.value ?? "", rows })}`);
  if (!content) return;
  const hadFocus = timeline.contains(document.activeElement);
  timeline.replaceChildren(content);
  settle();
  const current = timeline.querySelector("[aria-current]");
  if (hadFocus && current instanceof HTMLElement) current.focus({ preventScroll: true });
}

/** @param {HTMLAnchorElement} entry */
async function select(entry) {
  selected = entry.dataset.at;
  settle();
  entry.focus();
  history.pushState(null, "", entry.href);
  await showPane();
  pane?.scrollTo(0, 0);
}

async function showPane() {
  const content = await part("pane", location.href);
  if (content) pane?.replaceChildren(content);
  settle();
}

/**
 * @param {string} name
 * @param {string} value
 */
function prefer(name, value) {
  document.cookie = `backtrail-${name}=${value}; Path=/; Max-Age=31536000; SameSite=Strict`;
}

document.addEventListener("click", (event) => {
  const target = event.target instanceof Element ? event.target.closest("a, button") : null;
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (target instanceof HTMLAnchorElement && target.matches("[data-at]")) {
    event.preventDefault();
    select(target);
  } else if (target instanceof HTMLAnchorElement && target.matches("[data-whole]")) {
    event.preventDefault();
    replace(target.closest(".patch") ?? target, target.href);
  } else if (target?.matches("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  } else if (target instanceof HTMLButtonElement && target.id === "language") {
    prefer("language", target.value);
    location.reload();
  } else if (target?.id === "theme") {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    prefer("theme", root.dataset.theme);
  }
});

// Another option makes another plan, which has to be seen before it can be confirmed.
document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.form?.id === "switches") {
    document.getElementById("confirm")?.setAttribute("disabled", "");
    const fields = [...new FormData(target.form)].map(([name, value]) => [name, String(value)]);
    location.replace(`${target.form.action}?${new URLSearchParams(fields)}`);
  }
});

document.addEventListener("submit", (event) => event.submitter?.setAttribute("aria-busy", "true"));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target instanceof HTMLInputElement && event.target.type !== "checkbox") {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const step = { j: 1, k: -1 }[event.key];
  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (step) {
    const entries = [...(timeline?.querySelectorAll("[data-at]") ?? [])];
    const next = entries[entries.findIndex((entry) => entry.getAttribute("data-at") === selected) + step];
    if (next instanceof HTMLAnchorElement) select(next);
  } else if (control instanceof HTMLElement) {
    event.preventDefault();
    if (control instanceof HTMLInputElement) control.select();
    else control.click();
  }
});

/** @type {EventSource | undefined} */
let events;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let pending;

/** @param {number} milliseconds */
function refreshSoon(milliseconds) {
  clearTimeout(pending);
  pending = setTimeout(refreshTimeline, milliseconds);
}

// A browser allows only a few connections to one server, so a hidden tab gives its own up.
function follow() {
  events?.close();
  if (document.hidden || !timeline?.dataset.events) return;
  events = new EventSource(timeline.dataset.events);
  events.onmessage = () => {
    refreshSoon(50);
    if (new URLSearchParams(location.search).get("at") === "now") showPane();
  };
  events.onerror = () => showOffline(true);
  events.onopen = () => {
    showOffline(false);
    refreshSoon(0);
  };
}

// Going back to a page, or reloading it, must not send its form again.
if (document.body.hasAttribute("data-posted")) {
  history.replaceState(null, "", document.getElementById("done")?.dataset.url ?? document.referrer);
}
addEventListener("pageshow", () => document.querySelector("[aria-busy]")?.removeAttribute("aria-busy"));
search?.addEventListener("input", () => refreshSoon(150));
document.addEventListener("visibilitychange", follow);
addEventListener("popstate", () => location.reload());
setInterval(showTimes, 20_000);
timeline?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
settle();
follow();
