// The server renders the page. This only fetches it again, and swaps in what has changed.
const REFRESH_MS = 2000;
let last = document.querySelector("main").innerHTML;

async function refresh() {
  try {
    const response = await fetch(location.href);
    const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    if (main.innerHTML !== last) {
      last = main.innerHTML;
      document.querySelector("main").replaceWith(main);
    }
    document.getElementById("stale").textContent = "";
  } catch {
    document.getElementById("stale").textContent = "The server cannot be reached, so this page may be out of date.";
  }
  setTimeout(refresh, REFRESH_MS);
}

setTimeout(refresh, REFRESH_MS);
