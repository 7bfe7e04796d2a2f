"use strict";
"require view";
"require dom";
"require form";
"require uci";
"require ui";
"require edgeconsole";

const { button, notice, paragraph, readStatus, request, restartButton, section, troubles } = edgeconsole;

const RESTART_MS = 5000;

function facts({ version, server, tasks, storage, pausedUntilMs }) {
  const states = {
    running: _("Running"),
    dozing: _("Running, dozing until it is needed"),
    stopped: _("Stopped"),
  };
  const size = (bytes) => "%1024.1mB".format(bytes);
  const rows = [
    [_("State"), states[server.state]],
    [_("Version"), version],
    [_("Memory"), server.rssBytes && size(server.rssBytes)],
    [
      _("Tasks"),
      tasks && _("%d enabled of %d, %d failing").format(tasks.enabled, tasks.total, tasks.failing),
    ],
    [_("Paused"), pausedUntilMs !== undefined && _("No schedule or event starts a task")],
    [_("Free space"), storage && size(storage.freeBytes)],
  ];
  const cell = (text) => E("td", { class: "td left" }, [text]);
  return E(
    "table",
    { class: "table" },
    rows.filter(([, value]) => value).map((row) => E("tr", { class: "tr" }, row.map(cell))),
  );
}

function statePart() {
  const part = section(E("p", { class: "spinning" }, [_("Collecting data...")]));
  const draw = (status) => [
    ...troubles(status),
    facts(status),
    status.isStopped ? "" : restartButton(_("Restart the service")),
  ];
  async function update(looksLeft) {
    try {
      const status = await readStatus();
      dom.content(part, draw(status));
      // After Save & Apply, this page is back before the service is.
      if (status.isStopped && looksLeft) setTimeout(update, RESTART_MS, looksLeft - 1);
    } catch (error) {
      dom.content(part, notice("warning", paragraph(error.message)));
    }
  }
  update(3);
  return part;
}

function addGeneral(add) {
  const doze = add(form.Value, "doze_after", _("Doze after"));
  doze.description = _("Idle seconds before it frees its memory, or never.");
  doze.placeholder = "30";
  doze.validate = (_section, value) =>
    /^(never)?$/.test(value) ||
    (/^\d+(\.\d+)?$/.test(value) && value <= 86400) ||
    _("Give 0 to 86400, or never");

  const profile = add(form.ListValue, "profile", _("Size of limits"));
  profile.default = "edge";
  profile.value("edge", _("For a router"));
  profile.value("standalone", _("For a larger box"));
}

function addFolders(add) {
  const data = add(form.Value, "data", _("Data folder"));
  data.description = _("Tasks, keys and history. Nothing is moved: a new folder starts empty.");
  data.placeholder = "/etc/edgeconsole";

  const logs = add(form.Value, "runtime", _("Log folder"));
  logs.description = _("A folder of its own. Under /var or /tmp, logs are in RAM and lost at a reboot.");
  logs.placeholder = "/var/run/edgeconsole";

  const evidence = add(form.Value, "evidence", _("Screenshots of orders"));
  const quota = add(form.Value, "evidence_quota_mib", _("Room for screenshots, in MiB"));
  quota.datatype = "and(uinteger, range(1, 9999999))";

  const metrics = add(form.Value, "metrics_file", _("Metrics file"));
  metrics.description = _("For Prometheus' textfile collector.");

  for (const field of [data, logs, evidence, metrics]) {
    field.validate = (_section, value) =>
      /^(\/.+)?$/.test(value) || _("Give a full path, such as /mnt/usb/edgeconsole");
  }
}

function addNetwork(add) {
  const ownPort = add(form.Flag, "console", _("Console on its own port"));
  ownPort.description = _("For scripts, and people who have a token. LuCI does not need it.");
  ownPort.rmempty = false;

  const listen = add(form.DynamicList, "listen", _("Its addresses"));
  listen.description = _("It speaks plain HTTP. Keep it off the WAN.");
  listen.datatype = "or(hostport, ipaddrport(1))";

  add(form.DynamicList, "allow_host", _("Its host names")).datatype = "hostname";
  add(form.DynamicList, "device_listen", _("Addresses for devices and applications")).datatype =
    listen.datatype;
}

function settingsMap() {
  const map = new form.Map("edgeconsole");
  const main = map.section(form.NamedSection, "main", "edgeconsole", _("Settings"));
  main.description = _("Applying a change restarts the service, which stops live runs.");
  function tab(name, title) {
    main.tab(name, title);
    return (kind, option, label) => main.taboption(name, kind, option, label);
  }
  addGeneral(tab("general", _("General Settings")));
  addFolders(tab("folders", _("Folders")));
  addNetwork(tab("network", _("Network")));
  return map;
}

// The service would not start on a bad value, so the box tries them all first.
async function checkOnTheBox(map) {
  const values = map.children[0].children.map((field) => [
    field.option,
    L.toArray(field.formvalue("main")).join(" "),
  ]);
  try {
    await request("box/settings/check", { options: Object.fromEntries(values) });
    return true;
  } catch (error) {
    const close = E("div", { class: "right" }, [button(_("Close"), "neutral", ui.hideModal)]);
    ui.showModal(_("Nothing was saved"), [paragraph(error.message), close]);
    return false;
  }
}

return view.extend({
  async render() {
    await uci.load("edgeconsole");
    // The service runs on its defaults without the section, but the form would have no fields.
    if (!uci.get("edgeconsole", "main")) uci.add("edgeconsole", "edgeconsole", "main");
    this.map = settingsMap();
    return E([], [E("h2", ["edgeconsole"]), statePart(), await this.map.render()]);
  },

  async handleSave() {
    const isSound = await checkOnTheBox(this.map);
    if (isSound) await this.map.save();
    return isSound;
  },

  async handleSaveApply(_event, mode) {
    if (await this.handleSave()) ui.changes.apply(mode === "0");
  },
});
