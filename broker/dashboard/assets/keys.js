// Shortcuts. An element takes one by naming it in data-key.

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const typing = target.matches("input, textarea, select");
  if (typing && key === "Escape") document.getElementById("page").focus({ preventScroll: true });
  // A stray letter must not leave a form that has been filled in.
  if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open], form[data-touched]")) return;

  const row = target.closest("tbody tr");
  if (row && (key === "ArrowDown" || key === "ArrowUp")) {
    const link = (key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling)?.querySelector("a");
    link?.focus();
    if (link) event.preventDefault();
    return;
  }
  const element = document.querySelector(`[data-key="${CSS.escape(key)}"]:not([hidden])`);
  if (!element) return;
  event.preventDefault();
  if (element.matches("input")) element.focus();
  else element.click();
});
