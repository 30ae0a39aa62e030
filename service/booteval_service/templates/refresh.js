// Fetches the page again and swaps only the rows that changed, so that focus, typing and scrolling stay.
const live = () => document.getElementById("live");

function swap(fresh) {
  const focused = document.activeElement;
  const place = live().contains(focused) && [focused.closest("[id]").id, focused.getAttribute("href")];
  const kept = new Map([...live().children].map(row => [row.outerHTML, row]));
  const rows = [...fresh.children].map(row => kept.get(row.outerHTML) ?? row);
  for (const row of [...live().children]) if (!rows.includes(row)) row.remove();
  rows.forEach((row, i) => live().children[i] === row || live().insertBefore(row, live().children[i] ?? null));
  live().dataset.seconds = fresh.dataset.seconds;
  if (place && !focused.isConnected) {
    const links = [...(document.getElementById(place[0])?.querySelectorAll("a, button") ?? [])];
    links.find(link => link.getAttribute("href") === place[1])?.focus({ preventScroll: true });
  }
}

async function refresh() {
  if (!document.hidden) {
    const answer = await fetch(location.href, { headers: { Accept: "text/html" } }).catch(() => null);
    if (answer && answer.status < 500) {
      const text = await answer.text().catch(() => null);
      const fresh = text && new DOMParser().parseFromString(text, "text/html").getElementById("live");
      if (text && !fresh) return location.reload(); // the report is ready, or the session has ended
      if (fresh) swap(fresh);
    }
  }
  wait();
}

const wait = () => Number(live().dataset.seconds) && setTimeout(refresh, 1000 * live().dataset.seconds);
wait();
