// What appears above the page: questions, pictures, help and brief messages.
const [confirmation, viewer, keys, message] = ["confirm", "viewer", "keys", "toast"].map((id) => document.getElementById(id));

for (const dialog of [confirmation, viewer, keys]) {
  dialog.addEventListener("click", ({ target }) => {
    if ("close" in target.dataset) dialog.close(target.dataset.close);
  });
}
document.getElementById("help").addEventListener("click", () => keys.showModal());

export function confirmed(question, verb) {
  confirmation.querySelector("p").textContent = question;
  confirmation.querySelector(".primary").textContent = verb;
  confirmation.returnValue = "";
  confirmation.showModal();
  return new Promise((resolve) => {
    confirmation.addEventListener("close", () => resolve(confirmation.returnValue === "yes"), { once: true });
  });
}

let pictured;

export function showPicture(link) {
  pictured = link;
  const image = viewer.querySelector("img");
  image.src = link.querySelector("img").src;
  viewer.querySelector("a").href = link.href;
  image.alt = viewer.querySelector("h2").textContent = link.title;
  if (!viewer.open) viewer.showModal();
}

viewer.addEventListener("keydown", ({ key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const links = [...document.querySelectorAll("a.picture")];
  const next = step && links[links.indexOf(pictured) + step];
  if (next) showPicture(next);
});

let fading;

export function toast(text, failed = false) {
  message.textContent = text;
  message.classList.toggle("failed", failed);
  clearTimeout(fading);
  fading = setTimeout(() => (message.textContent = ""), Math.max(4000, 80 * text.length));
}
