"require view";
"require dom";
"require form";
"require edgeconsole";

const { notice, paragraph, readStatus, restartButton, section, troubles } = edgeconsole;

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
  readStatus()
    .then(draw, (error) => notice("warning", paragraph(error.message)))
    .then((content) => dom.content(part, content));
  return part;
}

// The server does not start on a value that it refuses, so the form must refuse it first.
const matching = (pattern, advice) => (_section, value) => !value || pattern.test(value) || advice;

function settingsMap() {
  const map = new form.Map("edgeconsole");
  const main = map.section(form.NamedSection, "main", "edgeconsole", _("Settings"));
  main.description = _("Applying a change restarts the service, which stops live runs.");
  main.tab("general", _("General Settings"));
  main.tab("folders", _("Folders"));
  main.tab("network", _("Network"));
  const add = (tab, kind, name, title, description, properties) =>
    Object.assign(main.taboption(tab, kind, name, title, description), properties);
  const path = { validate: matching(/^\/./, _("Give a full path, such as /mnt/usb/edgeconsole")) };
  const address = { datatype: "ipaddrport(1)" };

  add(
    "general",
    form.Value,
    "doze_after",
    _("Doze after"),
    _("Idle seconds before it frees its memory, or never."),
    {
      placeholder: "30",
      datatype: 'or(and(uinteger, max(86400)), "never")',
    },
  );
  const profile = add("general", form.ListValue, "profile", _("Size of limits"));
  profile.default = "edge";
  profile.value("edge", _("For a router"));
  profile.value("standalone", _("For a larger box"));

  const moving = _("Tasks, keys and history. Nothing is moved: a new folder starts empty.");
  add("folders", form.Value, "data", _("Data folder"), moving, { ...path, placeholder: "/etc/edgeconsole" });
  add(
    "folders",
    form.Value,
    "runtime",
    _("Log folder"),
    _("Under /var, they are in RAM and lost at a reboot."),
    {
      ...path,
      placeholder: "/var/run/edgeconsole",
    },
  );
  add("folders", form.Value, "evidence", _("Screenshots of orders"), null, path);
  add("folders", form.Value, "evidence_quota_mib", _("Room for screenshots, in MiB"), null, {
    placeholder: "32",
    datatype: "and(uinteger, range(1, 9999999))",
  });
  add(
    "folders",
    form.Value,
    "metrics_file",
    _("Metrics file"),
    _("For Prometheus' textfile collector."),
    path,
  );

  const forTokens = _("For scripts, and people who have a token. LuCI does not need it.");
  add("network", form.Flag, "console", _("Console on its own port"), forTokens, { rmempty: false });
  add(
    "network",
    form.DynamicList,
    "listen",
    _("Its addresses"),
    _("It speaks plain HTTP. Keep it off the WAN."),
    address,
  );
  add("network", form.DynamicList, "allow_host", _("Its host names"), null, { datatype: "hostname" });
  add("network", form.DynamicList, "device_listen", _("Addresses for ordering devices"), null, address);
  return map;
}

return view.extend({
  async render() {
    return E([], [E("h2", ["edgeconsole"]), statePart(), await settingsMap().render()]);
  },
});
