"use strict";
"require view";
"require dom";
"require edgeconsole";

const { askApproval, button, notice, paragraph } = edgeconsole;

function codeForm() {
  const code = E("input", {
    class: "cbi-input-text",
    type: "text",
    "aria-label": _("Approval code"),
    placeholder: _("Approval code"),
    autocapitalize: "characters",
    autocomplete: "off",
    style: "width: 10em; max-width: 10em; font: 16px monospace",
  });
  const outcome = E("div");

  async function show(event) {
    event.preventDefault();
    dom.content(outcome, null);
    try {
      // The other screen shows the code inside a command, which may be pasted whole.
      const typed = code.value.match(/\b[0-9a-z]{6}\s*$/i)?.[0].trim();
      if (!typed) throw Error(_("A code has six letters and digits."));
      const words = { approved: _("Approved. They can now go on."), declined: _("Declined.") }[
        await askApproval(typed)
      ];
      code.value = "";
      if (words) dom.content(outcome, notice("success", paragraph(words)));
    } catch (error) {
      dom.content(outcome, notice("warning", paragraph(error.message)));
    }
  }

  const style = "display: flex; gap: 0.5em; align-items: center; margin: 1em 0";
  return [E("form", { style }, [code, button(_("Show the request"), "action", show)]), outcome];
}

return view.extend({
  render() {
    const help = _(
      "When someone asks for a change with a token of their own, their screen shows a code. Enter it here within two minutes, to read the request and answer it.",
    );
    const readOnly = notice("warning", paragraph(_("This takes a LuCI account with write access.")));
    return E(
      [],
      [
        E("h2", [_("Approve a request")]),
        E("div", { class: "cbi-map-descr" }, [help]),
        ...(L.hasViewPermission() ? codeForm() : [readOnly]),
      ],
    );
  },

  handleSave: null,
  handleSaveApply: null,
  handleReset: null,
});
