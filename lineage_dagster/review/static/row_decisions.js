// Reading the selected row and deciding on it. Each decision names the row as its person was shown it.
"use strict";

// `table` has the `asset`, and the `version` if that is not the head. `listing` is from `usePages`.
// `onRead` hears of each row that comes from the server: its `detail`, and after a decision the table's `outline`
// or `isRefused`.
function useRowDecisions(table, listing, onRead) {
  const [loaded, setLoaded] = useState(null);
  const [said, say] = useState(null);
  const [, redraw] = useState();
  const now = useRef();
  const reading = useRef(); // the selected row, once it has come
  const saving = useRef(Promise.resolve()); // requests go one at a time, so that no answer is older than the one before
  const beingSaved = useRef(new Set());
  const justAccepted = useRef(null); // until its person moves on from the row after it
  const isMovingOn = useRef(false);
  now.current = { listing, onRead };

  const fail = (error) => say({ state: "failed", text: error.message });
  const isSelected = (row) => now.current.listing.row?.key === row.key;
  const fits = (detail) => `${detail.columns}` === `${now.current.listing.page.columns}`; // or its cells would have the wrong labels
  const inTurn = (request) => (saving.current = saving.current.then(request, request));
  const draftName = (row) => [table.asset, row.partition, row.id];

  // A row that has taken the place of the selected one is about to be selected itself.
  function show(answer) {
    if (isSelected(answer.detail.row) || answer.hasOtherRows) setLoaded(answer.detail);
    now.current.onRead(answer);
    if (!fits(answer.detail)) now.current.listing.reread();
    return answer.detail;
  }

  function read(row, isRefused = false) {
    const query = new URLSearchParams({ ...table, partition: row.partition, row: row.name });
    return inTurn(() => ask(`row?${query}`)).then((detail) => show({ detail, isRefused }));
  }

  useLayoutEffect(() => {
    if (loaded?.row.key !== listing.row?.key || !isMovingOn.current) setLoaded(null); // it may have changed since
    if (!isMovingOn.current) {
      justAccepted.current = null;
      say(null);
    }
    isMovingOn.current = false;
    const { row } = listing;
    reading.current = row && read(row).catch((error) => (fail(error), now.current.listing.reread()));
  }, [listing.row?.key]);

  // Returns the server's answer, or null after a refusal.
  async function post({ row }, fields, done) {
    if (beingSaved.current.has(row.key)) return null;
    beingSaved.current.add(row.key);
    justAccepted.current = null;
    try {
      const answer = await inTurn(() => ask("row", { asset: table.asset, partition: row.partition, row: row.id, ...fields }));
      isMovingOn.current = answer.detail.row.key !== row.key;
      show(answer);
      const conflict = answer.detail.conflict && !fields.accept ? [`It is stored, but row ${row.id} is in conflict.`] : [];
      const warnings = [...conflict, ...answer.warnings];
      say(warnings.length ? { state: "out of date", text: warnings.join(" ") } : { state: "current", text: done });
      return answer;
    } catch (error) {
      await read(row, true).catch(() => now.current.listing.reread());
      fail(error); // only now, or a second try would be made on the old row, or be taken for a double click
      return null;
    } finally {
      beingSaved.current.delete(row.key);
    }
  }

  // A decision with nothing typed but its reason.
  async function decide(detail, fields, done) {
    const name = draftName(detail.row);
    const draft = drafts.read(name);
    const subject = detail.list.length > 1 && !fields.strike ? "The list of row" : "Row";
    const answer = await post(detail, { ...detail.seen, message: draft?.message, ...fields }, `${subject} ${detail.row.id} ${done}.`);
    if (answer && !hasCells(draft)) drafts.forget(name, draft);
    redraw({});
    return answer;
  }

  // A draft stays on the row as it was when its first cell was typed, so that the server sees what came between.
  // Its cells go by their columns' names, as it may outlast their order.
  function type(detail, change) {
    const { columns } = listing.page;
    const before = drafts.read(draftName(detail.row));
    const draft = { message: "", ...before, ...(!hasCells(before) && { ...detail.seen, columns }), ...change };
    const isPutBack = ([name, text]) => draft.request === detail.seen.request && text === detail.row.cells[columns.indexOf(name)];
    const typed = Object.entries({ ...before?.cells, ...change.cells });
    const cells = typed.filter((cell) => !isPutBack(cell) && (!change.columns || columns.includes(cell[0])));
    drafts.write(draftName(detail.row), { ...draft, cells: Object.fromEntries(cells) }, before);
    redraw({});
  }

  function discard(detail, draft = drafts.read(draftName(detail.row))) {
    drafts.forget(draftName(detail.row), draft);
    redraw({});
  }

  async function save(detail) {
    const { row, conflict, seen } = detail;
    const draft = drafts.read(draftName(row));
    if (hasOtherColumns(draft, listing.page)) return fail(new Error("The table has other columns now. Look at your text first."));
    const typed = Object.entries(draft?.cells ?? {}).map(([name, text]) => [listing.page.columns.indexOf(name), text]);
    // In a row that has no answer, or is in conflict, every cell is meant as it is shown.
    const shown = Object.entries(listing.page.controls).map(([column, control]) => [column, shownIn(control, row.cells[column])]);
    const cells = Object.fromEntries([...(conflict || row.marks.includes("failed") ? shown : []), ...typed]);
    if (!Object.keys(cells).length) return true;
    const { base, request, answer: typedOn } = conflict || !hasCells(draft) ? seen : draft;
    const answer = await post(detail, { base, request, answer: typedOn, message: draft?.message, cells }, `Row ${row.id} is corrected.`);
    if (answer) discard(detail, draft);
    return Boolean(answer);
  }

  async function accept(detail) {
    if (hasCells(drafts.read(draftName(detail.row)))) return fail(new Error("Save or discard what you typed first."));
    const answer = await decide(detail, { accept: true }, "is accepted");
    if (!answer || answer.warnings.length || !isSelected(detail.row)) return;
    const { page, move } = now.current.listing;
    const last = page.rows.findLast(({ key }) => answer.detail.list.some((item) => item.key === key));
    justAccepted.current = answer.detail;
    isMovingOn.current = move(1, last.key);
  }

  async function undo(detail) {
    const { row, list, isCorrected } = detail;
    if (!canUndo(detail)) return;
    if (list.length > 1 && !confirm(`This undoes the decisions on all ${list.length} items of this list.`)) return;
    const answer = await decide(detail, { resolve: "drop" }, isCorrected ? "is back to the model's answer" : "is unreviewed again");
    const cells = Object.fromEntries(Object.keys(listing.page.controls).map((column) => [column, row.cells[column]]));
    const redo = () => decide(answer.detail, { cells }, "is corrected again");
    if (answer && isCorrected && !listing.page.hasLists && !row.marks.includes("struck")) say((told) => ({ ...told, redo }));
  }

  // A key may be pressed before its row has come. It counts if the row is as the table showed it.
  async function onceRead(act) {
    const { row } = listing;
    const found = loaded?.row.key === row.key ? loaded : await reading.current;
    if (!found?.seen || !fits(found)) return;
    if (found === loaded || (found.row.stamp === row.stamp && `${found.row.marks}` === `${row.marks}`)) act(found);
    else fail(new Error(`Row ${row.id} has changed since you saw it. Look at it again, and then decide.`));
  }

  // Accepting has moved on by itself, so it is that acceptance which is meant.
  function undoByKey() {
    const accepted = justAccepted.current;
    if (!accepted) return listing.row && onceRead(undo);
    if (accepted.isCorrected && accepted.list.length === 1) {
      return fail(new Error(`Row ${accepted.row.id} holds a correction, which undoing would drop. To do that, open it and press Undo.`));
    }
    if (listing.page.rows.some(({ key }) => key === accepted.row.key)) listing.select(accepted.row.key);
    undo(accepted);
  }

  const detail = loaded && loaded.row.key === listing.row?.key && fits(loaded) ? loaded : null;
  const draft = detail?.seen && drafts.read(draftName(detail.row));
  return { detail, draft, said, type, discard, save, accept, undo, decide, onceRead, undoByKey };
}

const hasCells = (draft) => Object.keys(draft?.cells ?? {}).length > 0;
const hasOtherColumns = (draft, page) => hasCells(draft) && `${draft.columns}` !== `${page.columns}`;
const canUndo = ({ row, isCorrected }) => isCorrected || row.marks.includes("accepted");
