// What was typed, kept in the browser until the server has taken it.
"use strict";

// A draft holds what it was typed on, too, so that saving it a week later merges as it should.
// Each tab has its own, and leaves a copy for whoever comes after it is closed.
const drafts = {
  key: (name) => JSON.stringify([document.body.dataset.project, name]),
  copies: (name) => Object.keys(localStorage).filter((key) => key.startsWith(drafts.key(name))).sort(),
  names() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(drafts.key(0).slice(0, -2)));
    return [...new Set(keys.map((key) => key.replace(/\d+$/, "")))].sort().map((key) => JSON.parse(key)[1]);
  },
  read: (name) => JSON.parse(sessionStorage.getItem(drafts.key(name)) ?? localStorage.getItem(drafts.copies(name).at(-1))),
  write(name, draft, before) {
    drafts.forget(name, before);
    sessionStorage.setItem(drafts.key(name), JSON.stringify(draft));
    localStorage.setItem(drafts.key(name) + Date.now(), JSON.stringify(draft));
  },
  forget(name, draft) {
    const isIt = (storage, key) => storage.getItem(key) === JSON.stringify(draft);
    if (isIt(sessionStorage, drafts.key(name))) sessionStorage.removeItem(drafts.key(name));
    for (const key of drafts.copies(name)) if (isIt(localStorage, key)) localStorage.removeItem(key);
  },
};
