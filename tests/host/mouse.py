"""Working the real frontend as an artist does, in either renderer."""

from uuid import uuid4

_DOUBLE_CLICK_MS = 300
_PLACE = """([id, name]) => {
  const node = app.graph.getNodeById(id);
  const widget = node.widgets.find((one) => one.name === name);
  const middle = [node.pos[0] + node.size[0] / 2, node.pos[1] + widget.last_y + 10];
  const [x, y] = app.canvas.ds.convertOffsetToCanvas(middle);
  return { x, y };
}"""
_IN_A_ROW = """(prompt) => {
  let left = 0;
  for (const node of [...app.graph.nodes].sort((a, b) => a.id - b.id)) {
    // The frontend fills what the prompt leaves out with an earlier graph's values.
    for (const { name, value } of LiteGraph.createNode(node.type).widgets ?? []) {
      const widget = node.widgets.find((one) => one.name === name);
      if (widget && !(name in prompt[node.id].inputs)) widget.value = value;
    }
    node.pos = [left, 0];
    node.setSize(node.type === "FWRenderScript" ? [1020, 1000] : [320, node.size[1]]);
    left += node.size[0] + 30;
  }
  return app.graph.serialize();
}"""


def as_prompt(page):
    nodes = page.evaluate("async () => (await app.graphToPrompt()).output")
    for node in nodes.values():  # the stock video player is a widget with no value
        node["inputs"].pop("video-preview", None)
    return {number: {"class_type": node["class_type"], "inputs": node["inputs"]} for number, node in nodes.items()}


def fit(page):
    """Brings the whole graph into view at once, as opening a template does."""
    page.evaluate("""() => {
      const edge = (pick, axis, far) => pick(...app.graph.nodes.map((node) => node.pos[axis] + far * node.size[axis]));
      const [left, top] = [edge(Math.min, 0, 0), edge(Math.min, 1, 0)];
      app.canvas.ds.fitToBounds([left, top, edge(Math.max, 0, 1) - left, edge(Math.max, 1, 1) - top]);
      app.canvas.draw(true, true);
    }""")


def load(page, prompt):
    """Opens an API prompt in a new tab, with its nodes in a row and in view."""
    page.evaluate("([prompt, name]) => app.loadApiJson(prompt, name)", [prompt, str(uuid4())])
    workflow = page.evaluate(_IN_A_ROW, prompt) | {"id": str(uuid4())}
    page.evaluate("([workflow, name]) => app.loadGraphData(workflow, true, true, name)", [workflow, str(uuid4())])
    fit(page)


def widget_value(page, node, name):
    return page.evaluate(
        "([id, name]) => app.graph.getNodeById(id).widgets.find((w) => w.name === name).value", [node, name]
    )


def click_canvas(page, x=150, y=900):
    """Clicks the canvas, by default beside the graph. It waits: a new widget covers the canvas until it is drawn."""
    page.wait_for_timeout(_DOUBLE_CLICK_MS + 50)  # two quick clicks would open the search for nodes
    page.locator("#graph-canvas").click(position={"x": x, "y": y})


def _in_vue(page, node, name):
    """The widget's row, or None on the canvas, where this clicks it."""
    if not page.evaluate("LiteGraph.vueNodesMode"):
        page.evaluate("app.canvas.draw(true, true)")
        click_canvas(page, **page.evaluate(_PLACE, [node, name]))
        return None
    body = page.locator(f"[data-node-id='{node}']").first
    row = body.locator(".lg-node-widget").filter(has=page.get_by_text(name.rsplit(".")[-1], exact=True)).first
    if not row.count():
        body.get_by_text("Show advanced inputs").click()
    return row


def type_into(page, node, name, text):
    row = _in_vue(page, node, name)
    box = row.locator("input") if row else page.locator(".graphdialog input")
    box.fill(text)
    box.press("Enter")
    if row:
        box.blur()


def toggle(page, node, name):
    before = widget_value(page, node, name)
    if row := _in_vue(page, node, name):
        row.locator("[data-state=off], [role=switch]").first.click()
    assert widget_value(page, node, name) != before


def choose(page, node, name, option):
    if row := _in_vue(page, node, name):
        row.get_by_role("combobox").click()
    (page.get_by_role("option") if row else page.locator(".litemenu-entry")).get_by_text(option, exact=True).click()
    page.wait_for_function(
        "([id, name, option]) => app.graph.getNodeById(id).widgets.find((w) => w.name === name).value === option",
        arg=[node, name, option],
    )


def switch_tab(page, place):
    path = page.evaluate("(place) => app.extensionManager.workflow.openWorkflows.at(place).path", place)
    page.locator(".workflow-tab").nth(place).click()
    page.wait_for_function("(path) => app.extensionManager.workflow.activeWorkflow.path === path", arg=path)
    page.mouse.move(150, 950)  # or the tab's preview stays over the Run button


def undo(page):
    click_canvas(page)
    page.keyboard.press("Control+z")
