// Keeps the page up to date, and the branches that the reader has opened or closed as they are.

const chosen = new Map();

function pathOf(branch) {
  const parent = branch.parentElement.closest("details");
  // A tree's name ends in the number of its latest step.
  return (parent ? pathOf(parent) : "") + "/" + branch.dataset.actor.replace(/-\d+$/, "");
}

document.addEventListener("click", (event) => {
  const branch = event.target.closest("summary")?.parentElement;
  if (branch) chosen.set(pathOf(branch), !branch.open);
});

async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(5000) });
  if (!answer.ok) throw new Error(answer.statusText);
  const main = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
  for (const branch of main.querySelectorAll("details")) {
    branch.open = chosen.get(pathOf(branch)) ?? branch.open;
  }
  document.querySelector("main").replaceWith(main);
}

async function tick() {
  const isCopying = !getSelection().isCollapsed;
  if (!document.hidden && !isCopying) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(tick, 1000);
}

setTimeout(tick, 1000);
