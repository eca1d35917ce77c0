// What the address holds after its "#", so that a link, a reload and Back all show the same thing.

const ADDRESS_KEYS = ["run", "case", "filter", "sort", "comparison-sort"];

/** From "#scaling&run=new.json&filter=gemm". The word with no value is a section to scroll to. */
function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const section = [...parts].find(([, value]) => !value)?.[0] ?? "";
  return { section, ...Object.fromEntries(ADDRESS_KEYS.map((key) => [key, parts.get(key) ?? ""])) };
}

function writeAddress(address, replace) {
  const parts = new URLSearchParams(
    ADDRESS_KEYS.filter((key) => address[key]).map((key) => [key, address[key]]),
  );
  const hash = [address.section, String(parts)].filter(Boolean).join("&");
  const same = hash === location.hash.slice(1);
  try {
    history[replace || same ? "replaceState" : "pushState"]({ visited: true }, "", same ? null : `#${hash}`);
  } catch {
    // A sandboxed frame, as in a notebook, has no address to write to. The page works without one.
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
