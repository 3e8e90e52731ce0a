// The dialog that shows what an erase would destroy before it is done.

import { change, complain } from "./actions.js";
import { post } from "./api.js";
import { h } from "./dom.js";
import { action, badge, button, memoryText } from "./parts.js";
import { count } from "./words.js";

const doomedItem = (memory) =>
  h("li", null,
    h("p", { class: "meta" }, badge(memory), h("code", null, memory.id)),
    h("p", { class: "quote" }, memoryText(memory)),
    memory.earlier.map((text) => h("p", { class: "quote" }, h("span", { class: "quiet aside" }, "Another version: "), h("bdi", null, text))));

export async function offerErase(id) {
  const preview = await post("erase", { id }).catch(complain);
  if (!preview || document.querySelector("dialog")) return;
  const doomed = count(preview.ids.length, "memory", "memories");
  const erase = () => {
    dialog.close();
    change("erase", { id, confirm: preview.ids }, `Erased ${doomed} for good.`);
  };
  const dialog = h("dialog", { "aria-labelledby": "erase-title", onclose: () => dialog.remove() },
    h("h2", { id: "erase-title" }, `Erase ${doomed} for good?`),
    h("p", null, "This cannot be undone. It destroys the text, its earlier versions and whatever was merged with it."),
    h("ul", { class: "doomed", tabindex: 0, "aria-label": "What goes" }, preview.memories.map(doomedItem)),
    preview.released.length > 0 && [
      h("h3", null, "Merged into these, and current again afterwards"),
      h("ul", null, preview.released_memories.map((memory) => h("li", { class: "quote" }, memoryText(memory)))),
    ],
    h("h3", null, "What erasing cannot reach"),
    h("ul", { class: "unreached" }, preview.unreached.map((note) => h("li", null, note))),
    h("div", { class: "buttons" },
      button("Cancel", () => dialog.close(), { autofocus: true }),
      action("Erase for good", erase, { class: "danger solid" })));
  document.body.append(dialog);
  dialog.showModal();
}
