// Adding an item that the model missed.
"use strict";

// `detail` is the selected row, to whose list or document the item goes. With none, its quotation says where.
function NewItem({ table, page, detail, onRead, close }) {
  const near = useRef(detail).current;
  // What all the items of a list share is asked for only where the list has no answer yet.
  const controls = Object.entries(page.controls).filter(([column]) => !(near?.seen?.answer && page.shared.includes(Number(column))));
  const name = [table.asset, near?.row.partition ?? table.partition ?? "", ""];
  const [draft, setDraft] = useState(() => drafts.read(name));
  const typed = new Map(Object.entries(draft?.cells ?? {}));
  const cells = Object.fromEntries(controls.map(([column, control]) => [column, typed.get(page.columns[column]) ?? shownIn(control, "")]));
  const [problem, setProblem] = useState("");
  const isSaving = useRef(false);

  function type(column, text) {
    const next = { cells: { ...draft?.cells, [page.columns[column]]: text } };
    drafts.write(name, next, draft);
    setDraft(next);
  }

  function leave() {
    drafts.forget(name, draft);
    close();
  }

  async function add(event) {
    event.preventDefault();
    if (isSaving.current) return;
    isSaving.current = true;
    try {
      const place = { asset: table.asset, partition: near?.row.partition ?? table.partition, near: near?.row.id };
      const answer = await ask("item", { ...place, ...near?.seen, cells });
      leave();
      onRead(answer);
    } catch (error) {
      setProblem(`${error.message} Your text is kept, even if you load the page again.`);
    } finally {
      isSaving.current = false;
    }
  }

  const text = near && near.row.cells[textColumn(page, near.row)];
  return html`<aside aria-label="A new item">
    <h3>A new item</h3>
    ${problem && html`<p class="notice" role="status" data-state="failed">${problem}</p>`}
    ${text && html`<div class="under-review" dir="auto">${text}</div>`}
    <form onSubmit=${add}>
      ${controls.map(
        ([column, control]) => html`<${Field} name=${page.columns[column]} control=${control} value=${cells[column]}
          change=${(text) => type(column, text)} />`,
      )}
      <p class="controls"><button class="primary">Add</button><button type="button" onClick=${leave}>Cancel</button></p>
    </form>
  </aside>`;
}
