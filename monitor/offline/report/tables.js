// Search, sorting and paging for each table.
for (const section of document.querySelectorAll(".table")) {
  const PAGE = 100;
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const [body, search, status, more] = ["tbody", "input", "[role=status]", "p button"].map((part) => section.querySelector(part));
  const headings = [...section.querySelectorAll("th")];
  const rows = [...body.rows].map((row) => {
    const cells = [...row.cells].map((cell) => cell.textContent);
    return { row, cells, text: plain(cells.join(" ")) };
  });
  let shown = PAGE;

  const show = () => {
    const words = plain(search?.value ?? "").split(/\s+/);
    const found = rows.filter(({ text }) => words.every((word) => text.includes(word)));
    const listed = found.slice(0, shown).map(({ row }) => row);
    for (const row of listed) {
      row.hidden = false;
      headings.forEach((heading, at) => (row.cells[at].className = heading.className));
    }
    body.replaceChildren(...listed);
    more.hidden = found.length <= shown;
    const some = more.hidden ? "" : `${shown.toLocaleString("en")} of ${found.length.toLocaleString("en")} rows.`;
    status.textContent = found.length || !rows.length ? some : "No row matches.";
  };

  const sort = (heading, at) => {
    const figures = heading.matches(".figure");
    const rising = heading.ariaSort ? heading.ariaSort === "descending" : !figures;
    const key = ({ cells }) => (figures ? parseFloat(cells[at].replaceAll(",", "").replace("−", "-")) : cells[at]);
    const order = figures ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    // Blank figures go last either way.
    const blank = (row) => figures && isNaN(key(row));
    rows.sort((a, b) => blank(a) - blank(b) || (rising ? 1 : -1) * order(key(a), key(b)) || 0);
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = rising ? "ascending" : "descending";
    show();
  };

  headings.forEach((heading, at) => (heading.onclick = () => sort(heading, at)));
  search?.addEventListener("input", () => show((shown = PAGE)));
  more.onclick = () => show((shown *= 5));
  show();
}
