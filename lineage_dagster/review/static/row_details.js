// What the panel shows of a row around its form.
"use strict";
const LONGEST_FILTERED_CELL = 200;

function Words({ spans }) {
  const tags = { same: "span", added: "ins", removed: "del" };
  return html`<div class="words">${spans.map(([kind, text]) => preact.h(tags[kind], null, text))}</div>`;
}

// The text scrolls to the row's quotation, which may lie far down in it.
function UnderReview({ name, text, quotation }) {
  const box = useRef();
  const start = quotation ? text.indexOf(quotation) : -1;
  const marked = start >= 0 && html`${text.slice(0, start)}<mark>${quotation}</mark>${text.slice(start + quotation.length)}`;

  useLayoutEffect(() => {
    const mark = box.current.querySelector("mark");
    box.current.scrollTop = mark ? mark.offsetTop - box.current.clientHeight / 3 : 0;
  }, [text, quotation]);
  return html`<div class="under-review" dir="auto" title=${name} ref=${box}>${marked || text}</div>`;
}

function RowConflict({ conflict, resolve }) {
  return html`<div class="conflict">
    ${conflict.is_overlap && html`<p>Two people corrected this row in different ways.</p>`}
    ${conflict.is_outdated && html`<p>What this row asks has changed since it was corrected.</p>`}
    ${conflict.problem && html`<p>The correction no longer passes the row's checks: ${conflict.problem}</p>`}
    ${conflict.asked.length > 0 && html`<h4>The request</h4><${Words} spans=${conflict.asked} />`}
    <div class="sides">
      ${conflict.other && html`<div><h4>By <bdi>${conflict.other.author}</bdi></h4><${Words} spans=${conflict.other_words} /></div>`}
      <div><h4>The correction by <bdi>${conflict.edit.author}</bdi></h4><${Words} spans=${conflict.words} /></div>
    </div>
    <p class="controls">
      <button onClick=${() => resolve("keep", "keeps the correction")}>Keep the correction</button>
      <button onClick=${() => resolve("drop", "no longer has that correction")}>Drop it</button>
    </p>
  </div>`;
}

function LapsedAcceptance({ person, asked, answered }) {
  return html`<div class="lapsed">
    <p><bdi>${person}</bdi> accepted this row before it changed.</p>
    ${asked.length > 0 && html`<h4>The request since then</h4><${Words} spans=${asked} />`}
    ${answered.length > 0 ? html`<h4>The answer since then</h4><${Words} spans=${answered} />` : html`<p>The answer is the same.</p>`}
  </div>`;
}

// The form shows what was typed, and so hides what someone else has put in those cells since.
function ChangedUnderDraft({ page, row, draft, typeOver }) {
  const line = ([name, text]) =>
    page.columns.includes(name)
      ? html`<li>${name}: <bdi>${row.cells[page.columns.indexOf(name)]}</bdi></li>`
      : html`<li>no column ${name}, in which you typed: <bdi>${text}</bdi> (copy it, as it will not be saved)</li>`;
  return html`<div class="notice changed-since">
    This row has changed since you began to type. It now has:
    <ul>${Object.entries(draft.cells).map(line)}</ul>
    ${hasOtherColumns(draft, page)
      ? "The table has other columns too, so look at all the cells before you save."
      : "Saving keeps both changes, and shows them side by side if they overlap."}${" "}
    <button type="button" class="link" onClick=${typeOver}>Let mine replace that</button>
  </div>`;
}

// A row may have gone, or an item may have another id, and then its draft shows nowhere else.
function UnsavedRows({ asset }) {
  const [, redraw] = useState();
  const own = drafts.names().filter((name) => Array.isArray(name) && name[0] === asset);
  const unsaved = own.map((name) => [name, drafts.read(name)]).filter(([, draft]) => hasCells(draft));
  const line = ([name, draft]) => html`<li>${name[2] ? `Row ${name[2]}` : "A new item"}${Object.entries(draft.cells).map(([column, text]) => html`, ${column}: <bdi>${text}</bdi>`)}
    ${" "}<button class="link" onClick=${() => (drafts.forget(name, draft), redraw({}))}>Discard</button></li>`;
  return unsaved.length > 0 && html`<div class="notice unsaved">You typed this, and it is not saved:<ul>${unsaved.map(line)}</ul></div>`;
}

function ItemsOfTheList({ page, items }) {
  const outputs = (item) => Object.keys(page.controls).map((column) => item.cells[column]).join(" · ");
  return html`<p class="quiet">It is one of ${items.length} items in one answer, which is accepted or undone as a whole.</p>
    <ul>${items.map((item) => html`<li dir="auto">${outputs(item)}</li>`)}</ul>`;
}

// `shown` are the columns that the panel has further up.
function RowSource({ page, detail, shown, narrow }) {
  const { status, reviewer } = page.notes;
  const isLeftOut = (column) => [...shown, ...(page.outputs.length ? page.idColumns : []), status, reviewer].includes(column);
  const cells = [...detail.row.cells.entries()].filter(([column, cell]) => cell && !isLeftOut(column));
  const only = (column, cell) => narrow({ equals: { ...page.filter.equals, [column]: cell } });
  const canFilter = (cell) => narrow && cell.length < LONGEST_FILTERED_CELL;
  return html`
    <dl>${cells.map(
      ([column, cell]) => html`<dt>${page.columns[column]}
        ${canFilter(cell) && html`<button class="link" onClick=${() => only(column, cell)}>rows with this value</button>`}</dt>
        <dd dir="auto">${cell}</dd>`,
    )}</dl>
    ${detail.pictures.map((url) => html`<img src=${url} alt="The row's picture" />`)}
    ${detail.prompt.map(([role, text]) => html`<h4>${role === "user" ? "Prompt" : role}</h4><pre>${text}</pre>`)}
    ${detail.page && html`<p><a href=${detail.page[1]}>Open ${detail.page[0]}</a></p>`}
    ${detail.trail && html`<p><a href=${detail.trail}>Follow this row back to its sources</a></p>`}`;
}
