// What the address holds after its "#", so that a link, a reload and Back all show the same thing.

const ADDRESS_KEYS = ["run", "case", "filter", "sort", "comparison-sort"];

/**
 * From "#scaling&run=new.json&page.history=2". The word with no value is a section to scroll to. A key with a dot
 * is a choice: the state of one chart, pager, table or fold.
 */
function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const section = [...parts].find(([, value]) => !value)?.[0] ?? "";
  const choices = Object.fromEntries([...parts].filter(([key, value]) => key.includes(".") && value));
  return { section, choices, ...Object.fromEntries(ADDRESS_KEYS.map((key) => [key, parts.get(key) ?? ""])) };
}

// What the page shows. A sandboxed frame has no address to keep it in.
let current = { choices: {} };
const chosen = (key) => current.choices[key];

/** Notes a choice, or with no value drops it. The link then opens on the part of the page that holds `node`. */
function choose(key, value, node) {
  if (value) current.choices[key] = String(value);
  else delete current.choices[key];
  current.section = node.closest("#detail, section")?.id ?? "";
  writeAddress(current, true);
}

/** A section stays in the address only while it is being read, or a link copied later would open there. */
function dropLeftSection() {
  const section = document.getElementById(current.section);
  if (!section || isPrinting()) return;
  function spans(node, from, to) {
    const { top, bottom } = node.getBoundingClientRect();
    return top < to && bottom > from;
  }
  const detail = current.case && document.getElementById("detail");
  const isOnCase = detail && spans(detail, innerHeight / 2, innerHeight / 2);
  if (!isOnCase && spans(section, document.querySelector(".toolbar").offsetHeight, innerHeight)) return;
  current.section = "";
  writeAddress(current, true);
}

function hashOf(address) {
  const keys = ADDRESS_KEYS.filter((key) => address[key]).map((key) => [key, address[key]]);
  const parts = new URLSearchParams([...keys, ...Object.entries(address.choices)]);
  return [address.section, String(parts)].filter(Boolean).join("&");
}

function writeAddress(address, replace) {
  const hash = hashOf(address);
  const same = hash === location.hash.slice(1);
  try {
    history[replace || same ? "replaceState" : "pushState"]({ visited: true }, "", same ? null : `#${hash}`);
  } catch {
    // The page works without one, as in a notebook.
  }
}

/** False for an address that was just followed or typed. The browser itself scrolls back to one seen before. */
const wasVisited = () => Boolean(history.state?.visited);

/** The attributes of a link to a section, which keeps the rest of the address. */
function sectionLink(section, go) {
  function onclick(event) {
    event.preventDefault();
    go({ section });
  }
  return { href: `#${section}`, onclick };
}
