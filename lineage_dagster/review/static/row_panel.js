// The selected row beside its table: the text under review, the cells to correct, and where they came from.
"use strict";

const toRows = () => document.querySelector("table.rows")?.focus({ preventScroll: true });

// `narrow` is absent where the rows cannot be filtered. See `useRowDecisions` for the rest.
function RowPanel({ table, listing, onRead, narrow }) {
  const decisions = useRowDecisions(table, listing, onRead);
  const [isAdding, setAdding] = useState(false);
  const [awaitsAField, awaitAField] = useState(false);
  const { page, select } = listing;
  const { detail, said } = decisions;
  const row = detail?.row ?? listing.row;
  const isOpen = Object.keys(page.controls).length > 0;

  useLayoutEffect(() => {
    if (detail) document.querySelector("aside").scrollIntoView({ block: "nearest" });
    document.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }, [row?.key, Boolean(detail)]);

  useLayoutEffect(() => {
    if (!awaitsAField || (row && !detail && !said)) return;
    awaitAField(false);
    document.querySelector("aside form :is(input, select, textarea)")?.focus();
  }, [awaitsAField, detail, said, !row]);

  useRowKeys({
    awaitsAField,
    toRows,
    close: () => (isAdding ? setAdding(false) : select(null)),
    save: () => document.querySelector("aside form").requestSubmit(),
    move: (way) => (toRows(), listing.move(way)),
    ...(isOpen && !isAdding && { undo: decisions.undoByKey }),
    ...(isOpen && !isAdding && row && { correct: () => awaitAField(true), accept: () => decisions.onceRead(decisions.accept) }),
  });

  const notice = said?.text && html`<p class="notice" role="status" data-state=${said.state}>${said.text}
    ${said.redo && html`<button class="link" onClick=${said.redo}>Put the correction back</button>`}</p>`;
  const canAdd = page.hasLists ? detail?.seen : page.hasItems && (detail || narrow);
  const addButton = canAdd && html`<p><button onClick=${() => setAdding(true)}>Add an item</button></p>`;
  const keys = html`<${Keys} isOpen=${isOpen} canFind=${Boolean(narrow)} />`;
  if (isAdding) return html`<${NewItem} ...${{ table, page, detail, onRead }} close=${() => setAdding(false)} />`;
  if (!row) {
    const hint = page.rows.length > 0 && html`<p class="quiet">Pick a row to ${isOpen ? "accept or correct it" : "read it whole"}.</p>`;
    return html`<aside class="empty">${notice}${hint}${isOpen && html`<${UnsavedRows} asset=${table.asset} />`}${addButton}${keys}</aside>`;
  }
  const text = textColumn(page, row);
  return html`<aside aria-label="The row" data-id=${detail?.row.id}>
    ${notice}
    <div class="heading">
      <h3>Row ${row.id} ${!table.partition && row.partition && html`<span class="quiet">in ${row.partition}</span>`} <${Marks} row=${row} /></h3>
      <button aria-label="Close" onClick=${() => select(null)}>×</button>
    </div>
    ${text !== undefined && html`<${UnderReview} name=${page.columns[text]} text=${row.cells[text]} quotation=${row.cells[page.quotations]} />`}
    ${detail?.closed && html`<p class="notice">${detail.closed}</p>`}
    ${detail?.corrector && html`<p class="notice">${detail.corrector} corrected this row before it gained a field.</p>`}
    ${detail?.lapsed && html`<${LapsedAcceptance} ...${detail.lapsed} />`}
    ${detail?.conflict && html`<${RowConflict} conflict=${detail.conflict} resolve=${(resolve, done) => decisions.decide(detail, { resolve }, done)} />`}
    ${detail?.seen && html`<${RowForm} key=${row.key} page=${page} ...${decisions} />`}
    ${detail?.list?.length > 1 && html`<${ItemsOfTheList} page=${page} items=${detail.list} />`}
    ${addButton}
    ${detail && html`<${RowSource} ...${{ page, detail, narrow }} shown=${[text, ...(detail.seen ? page.outputs : [])]} />`}
    ${keys}
  </aside>`;
}

// The column with the text under review: a document's text, or else the row's longest input.
function textColumn(page, row) {
  const inputs = inputsOf({ ...page, rows: [row] }).filter((column) => row.cells[column]);
  return inputs.find((column) => page.columns[column] === "text") ?? inputs[0];
}

function RowForm({ page, detail, draft, type, discard, save, accept, undo, decide }) {
  const { row, list, seen, conflict } = detail;
  const has = (mark) => row.marks.includes(mark);
  const typed = new Map(Object.entries(draft?.cells ?? {}));
  const isTyped = typed.size > 0;
  const mayAccept = has("unreviewed") || (page.acceptsAgain && has("accepted")); // one accepted in bulk is no spot check
  const all = list.length > 1 && ` all ${list.length}`;
  const button = (act, ...label) => html`<button type="button" onClick=${act}>${label}</button>`;
  const strike = (done) => () => decide(detail, { strike: true }, done);

  async function submit(event) {
    event.preventDefault();
    if (await save(detail)) toRows();
  }

  return html`<form onSubmit=${submit}>
    ${isTyped && (hasOtherColumns(draft, page) || (!conflict && draft.request !== seen.request)) &&
    html`<${ChangedUnderDraft} ...${{ page, row, draft }} typeOver=${() => type(detail, { ...seen, columns: page.columns })} />`}
    ${has("empty")
      ? html`<p>Its list has no items.</p>`
      : Object.entries(page.controls).map(
          ([column, control]) => html`<${Field} name=${page.columns[column]} control=${control}
            value=${typed.get(page.columns[column]) ?? row.cells[column]}
            change=${(text) => type(detail, { cells: { [page.columns[column]]: text } })} />`,
        )}
    <input placeholder="Why (optional)" aria-label="Why" dir="auto" value=${draft?.message ?? ""}
      onInput=${(event) => type(detail, { message: event.target.value })} />
    <p class="controls">
      ${!isTyped && mayAccept && html`<button type="button" class="primary" onClick=${() => accept(detail)}>Accept${all}</button>`}
      ${!has("empty") && html`<button class=${isTyped || !mayAccept ? "primary" : ""} disabled=${!(isTyped || conflict || has("failed"))}>Save</button>`}
      ${isTyped && html`${button(() => (discard(detail), toRows()), "Discard")}<span class="quiet">Not saved yet</span>`}
      ${!isTyped && canUndo(detail) && !conflict && button(() => undo(detail), "Undo", all)}
      ${!isTyped && page.hasItems && !has("struck") && button(strike("is struck out"), "Strike out")}
      ${!isTyped && page.hasLists && !has("empty") && !has("failed") && button(strike("is removed"), "Remove this item")}
    </p>
  </form>`;
}
