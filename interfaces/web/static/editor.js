// The dialog that adds a memory or edits one. What was typed stays in it until the server has taken it.

import { send, toast, undo } from "./actions.js";
import { get, session } from "./api.js";
import { fill, h } from "./dom.js";
import { button, field } from "./parts.js";
import { go, place } from "./place.js";
import { local, sentence, typedTags } from "./words.js";

const READERS = {
  tags: typedTags,
  scope: (value) => value.trim(),
  importance: Number,
  expires: (value) => (value ? new Date(value).toJSON() : null),
};

// `save` gets only the fields that were changed, so the others stay exactly as they are stored.
function editor(title, memory, save, focus) {
  if (document.querySelector("dialog")) return;
  const problem = h("p", { class: "problem", role: "alert" });
  const submit = h("button", { class: "solid" }, "Save");
  const form = h("form", { class: "editor", autocomplete: "off", onsubmit: submitted, onkeydown: shortcut },
    field("Text", h("textarea", { name: "text", rows: 5, required: true, dir: "auto" }, memory.text)),
    !memory.id && field("Scope", h("input", { name: "scope", value: memory.scope, required: true, autocapitalize: "none" })),
    field("Tags", h("input", { name: "tags", value: memory.tags.join(", "), placeholder: "work, travel" })),
    field("Context", h("input", { name: "context", value: memory.context })),
    field("Importance, from 0 to 1", h("input", { name: "importance", type: "number", min: 0, max: 1, step: "any", required: true, value: memory.importance })),
    field("Expires, or never if empty", h("input", { name: "expires", type: "datetime-local", max: "9999-12-30T23:59", value: memory.expires && local(memory.expires) })),
    h("label", { class: "check" }, h("input", { name: "pinned", type: "checkbox", checked: memory.pinned }), "Pinned"),
    problem,
    h("div", { class: "buttons" },
      Boolean(memory.expires) && button("Clear the expiry", () => (form.elements.expires.value = "")),
      button("Cancel", () => dialog.close()),
      submit));
  const dialog = h("dialog", { "aria-labelledby": "editor-title", onclose: () => dialog.remove() }, h("h2", { id: "editor-title" }, title), form);
  const values = () => [...form.elements].filter(({ name }) => name).map((each) => [each.name, each.type === "checkbox" ? each.checked : each.value]);
  const initial = Object.fromEntries(values());

  function shortcut(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit.click();
  }

  async function submitted(event) {
    event.preventDefault();
    const changed = values().filter(([name, value]) => value !== initial[name]);
    submit.disabled = true;
    try {
      await save(Object.fromEntries(changed.map(([name, value]) => [name, READERS[name] ? READERS[name](value) : value])), () => dialog.close());
    } catch (error) {
      fill(problem, sentence(error.message));
      submit.disabled = false;
      submit.focus();
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  form.elements[focus].focus();
}

export function add() {
  const scope = place.scope ?? session.default_scope;
  editor("Add a memory", { text: "", scope, tags: [], importance: 0.5 }, async (fields, close) => {
    const { id, position, repeat } = await send("remember", { scope, ...fields });
    close();
    toast(repeat ? "The store already held that." : "Saved.", { undo: !repeat && (() => undo(position)) });
    go({ id });
  }, "text");
}

export function edit({ memory, version }, focus = "text") {
  editor("Edit this memory", memory, async (fields, close) => {
    const { position } = await send("update", { id: memory.id, version, ...fields }).catch(async (error) => {
      const now = error.status === 409 && (await get("memory", { id: memory.id, itself: true }));
      if (!now || now.version === version) throw error;
      if (now.memory.status !== "current") throw new Error(`this memory has been ${now.memory.status} meanwhile, so it cannot be edited`);
      version = now.version;
      throw new Error(`this memory was changed meanwhile, and now says “${now.memory.text.slice(0, 300)}”. Save again to put your changes over it`);
    });
    close();
    toast(position ? "Saved." : "Nothing was changed.", { undo: position && (() => undo(position)) });
  }, focus);
}
