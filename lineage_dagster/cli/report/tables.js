// Only one page of a table is in the document at a time, so that a large one stays quick.
const PAGE = 25;

for (const box of document.querySelectorAll("div.table")) {
  const { columns, rows, editors } = JSON.parse(box.querySelector("script").textContent);
  const hasEdits = Object.keys(editors).length > 0;
  if (hasEdits) {
    columns.push("edited by");
    rows.forEach((row, position) => row.push(editors[position] ?? ""));
  }
  let found = rows;
  let first = 0;

  function line(tag, cells) {
    const row = document.createElement("tr");
    for (const text of cells) row.appendChild(document.createElement(tag)).textContent = text;
    row.classList.toggle("edited", tag === "td" && hasEdits && cells.at(-1) !== "");
    return row;
  }

  function show() {
    const page = found.slice(first, first + PAGE);
    box.querySelector("table").replaceChildren(line("th", columns), ...page.map((row) => line("td", row)));
    const range = page.length ? `${first + 1} to ${first + page.length} of ` : "";
    box.querySelector("output").textContent = `${range}${found.length.toLocaleString("en")} rows`;
    const [previous, next] = box.querySelectorAll("button");
    previous.disabled = first === 0;
    next.disabled = first + PAGE >= found.length;
  }

  box.querySelector("input").addEventListener("input", (event) => {
    const wanted = event.target.value.toLowerCase();
    found = rows.filter((row) => row.some((cell) => cell.toLowerCase().includes(wanted)));
    first = 0;
    show();
  });
  for (const button of box.querySelectorAll("button")) {
    button.addEventListener("click", () => {
      first += PAGE * Number(button.dataset.step);
      show();
    });
  }
  show();
}
