// The page of `trainbudget serve`. The server answers each edit, and says when the file has been saved.
const KEY = `?key=${encodeURIComponent(new URLSearchParams(location.search).get("key"))}`;
const POLL_MILLISECONDS = 700;
let isWaiting = false, unedited = null;

const searchOf = (edits) => [KEY, ...addressOf(edits)].join("&");

async function fetchPage(search) {
  const page = new DOMParser().parseFromString(await (await fetch(search)).text(), "text/html");
  return { page, data: JSON.parse(page.getElementById("what-if-data").textContent) };
}

// One request runs at a time, and an answer that later edits have overtaken is not shown.
async function answer(path = "") {
  const search = searchOf(edits);
  history.replaceState(null, "", search + location.hash);
  if (isWaiting) return;
  isWaiting = true;
  MAIN.ariaBusy = !path;
  const found = await fetchPage(path + search).catch(() => null);
  if (found && edits.length && unedited?.data.served !== found.data.served) unedited = await fetchPage(KEY).catch(() => null);
  MAIN.ariaBusy = isWaiting = false;
  if (search !== searchOf(edits)) return answer();
  if (!found) return showFailure();
  const wasSaved = found.data.served !== DATA.served;
  DATA = found.data;
  document.title = found.page.title;
  document.querySelector("style").replaceWith(found.page.querySelector("style"));
  showParts(partsOf(found.page.querySelector("main") ?? found.page.body));
  if (wasSaved) showPanel();
  for (const figure of edits.length && unedited ? all("[data-field]") : []) {
    const { field, value } = figure.dataset, before = unedited.page.querySelector(`[data-field="${field}"]`)?.dataset.value;
    if (value && before && field in DATA.displays) figure.after(changeOf(Number(value), Number(before), DATA.displays[field]));
  }
}

async function editedFile() {
  const response = await fetch(`/download${searchOf(edits)}`), text = await response.text();
  byId("copied").textContent = response.ok ? "" : text;
  return response.ok && text;
}

function showFailure() {
  showParts([[MAIN.querySelector("header"), note("error", "trainbudget serve gave no answer. Look at its terminal.")].filter(Boolean), []]);
}

async function followFile() {
  const response = await fetch(`/version${KEY}`).catch(() => null), version = response?.ok && (await response.text());
  MAIN.classList.toggle("is-stopped", !version);
  if (version && version !== followFile.seen && !isWaiting) {
    followFile.seen = version;
    await answer();
  } else if (version && DATA.isQuick && !isWaiting && followFile.edits === edits) await answer("/advised");
  followFile.edits = edits;
  setTimeout(followFile, POLL_MILLISECONDS);
}

followFile.seen = DATA.served;
byId("what-if").open = DATA.edits.length > 0;
if (DATA.edits.length) update(editsOf(DATA.edits));
followFile();
