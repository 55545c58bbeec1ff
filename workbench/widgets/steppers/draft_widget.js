// The draft stepper in a notebook, where the kernel answers its questions.
import { DraftStepper } from "./draft_stepper.js";

async function render({ model, el }) {
  const replies = await model.widget_manager.get_model(model.get("replies_id"));
  const { opening: given, ...setup } = JSON.parse(model.get("setup"));
  // The kernel keeps what was typed, so that it is still there after the page is loaded again.
  const settings = model.get("settings");
  const opening = JSON.stringify(settings) === JSON.stringify(setup.settings) ? given : {};

  function ask(question, ...given) {
    // The first answers came with the widget, so that it draws while the kernel is still busy.
    const ready = opening[question];
    delete opening[question];
    if (ready) return ready;
    const id = Math.random().toString(36);
    return new Promise((resolve, reject) => {
      function listen() {
        const reply = JSON.parse(replies.get("value"));
        if (reply.id !== id) return;
        replies.off("change:value", listen);
        if (reply.error) reject(new Error(reply.error));
        else resolve(reply.answer);
      }
      replies.on("change:value", listen);
      model.send({ id, question, given });
    });
  }

  el.dataset.lmSuppressShortcuts = "true";
  const source = { walk: (...given) => ask("walk", ...given), trace: (...given) => ask("trace", ...given) };
  const stepper = new DraftStepper(el, source, setup, settings);
  return () => stepper.setPlaying(false);
}

export default { render };
